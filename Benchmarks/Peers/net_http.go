// The Go peer: net/http with verification on, collecting each body. It takes the arguments of direct-bench.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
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

func main() {
	url, size := text("url"), must(strconv.Atoi(text("size")))
	total, callers := must(strconv.Atoi(text("requests"))), must(strconv.Atoi(text("concurrency")))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(text("ca"))))
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2:   text("protocol") == "h2",
		MaxIdleConnsPerHost: callers,
		DisableCompression:  true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return net.Dial(network, "127.0.0.1"+address[strings.LastIndex(address, ":"):])
		},
	}}
	var group sync.WaitGroup
	for caller := 0; caller < callers; caller++ {
		group.Add(1)
		go func(first int) {
			defer group.Done()
			for index := first; index < total; index += callers {
				response := must(client.Get(url))
				if body := must(io.ReadAll(response.Body)); response.StatusCode != 200 || len(body) != size {
					log.Fatal("wrong response")
				}
				response.Body.Close()
			}
		}(caller)
	}
	group.Wait()
}
