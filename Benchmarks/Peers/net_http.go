// The Go peer: net/http with verification on, collecting each body. It takes the arguments of direct-bench.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

func text(name string) string {
	for _, word := range os.Args {
		if strings.HasPrefix(word, name+"=") {
			return word[len(name)+1:]
		}
	}
	return ""
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func number(name string) int {
	value, _ := strconv.Atoi(text(name))
	return value
}

func serviceRequest(endpoint string, call int, payload []byte) *http.Request {
	url := fmt.Sprintf("%s?customer=%d&limit=25&sort=created", endpoint, call)
	var request *http.Request
	if len(payload) > 0 {
		request = must(http.NewRequest("POST", url, bytes.NewReader(payload)))
		request.Header.Set("Content-Type", "application/json")
	} else {
		request = must(http.NewRequest("GET", url, nil))
		request.Header.Set("Accept-Language", "en-GB")
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Authorization", "Bearer 6f1c0b7e52d94a38b1e07c5d9a2f4e86")
	request.Header.Set("X-Request-Id", "req-"+strconv.Itoa(call))
	request.Header.Set("Traceparent", fmt.Sprintf("00-4bf92f3577b34da6a3ce929d0e0e4736-%x-01", uint64(call)|1<<63))
	return request
}

func main() {
	url := text("url")
	size := number("size")
	total := number("requests")
	callers := number("concurrency")
	payload := make([]byte, number("upload"))
	isService := text("mode") == "service"
	// Otherwise every caller connects before the first handshake has agreed on HTTP/2.
	connections := callers
	if text("protocol") == "h2" {
		connections = 1
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(text("ca"))))
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2:   text("protocol") == "h2",
		MaxIdleConnsPerHost: callers,
		MaxConnsPerHost:     connections,
		DisableCompression:  !isService,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return net.Dial(network, "127.0.0.1"+address[strings.LastIndex(address, ":"):])
		},
	}}
	send := func(int) (*http.Response, error) { return client.Get(url) }
	if isService {
		client.Timeout = 30 * time.Second
		send = func(call int) (*http.Response, error) { return client.Do(serviceRequest(url, call, payload)) }
	}
	var group sync.WaitGroup
	for caller := 0; caller < callers; caller++ {
		group.Add(1)
		go func(first int) {
			defer group.Done()
			for index := first; index < total; index += callers {
				response := must(send(index))
				if body := must(io.ReadAll(response.Body)); response.StatusCode != 200 || len(body) != size {
					log.Fatal("wrong response")
				}
				response.Body.Close()
			}
		}(caller)
	}
	group.Wait()
}
