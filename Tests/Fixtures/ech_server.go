// Usage: ech-server PORT FOLDER [client-certificate|no-tickets]
// An HTTPS server on Go's own ECH, over TCP and QUIC. The folder holds sites.pem and public.pem, each a certificate and its key, and
// perhaps ech.pem from `openssl ech`.
//
//go:debug default=go1.26
package main

import (
	"crypto/ecdh"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

func must[Value any](value Value, failure error) Value {
	if failure != nil {
		panic(failure)
	}
	return value
}

func main() {
	folder := os.Args[2] + "/"
	settings := &tls.Config{}
	for _, name := range []string{"public.pem", "sites.pem"} {
		settings.Certificates = append(settings.Certificates, must(tls.LoadX509KeyPair(folder+name, folder+name)))
	}
	if text, failure := os.ReadFile(folder + "ech.pem"); failure == nil {
		key, rest := pem.Decode(text)
		list, _ := pem.Decode(rest)
		private := must(x509.ParsePKCS8PrivateKey(key.Bytes)).(*ecdh.PrivateKey)
		settings.EncryptedClientHelloKeys = []tls.EncryptedClientHelloKey{
			{Config: list.Bytes[2:], PrivateKey: private.Bytes(), SendAsRetry: true},
		}
	}
	option := os.Args[len(os.Args)-1]
	settings.SessionTicketsDisabled = option == "no-tickets"
	if option == "client-certificate" {
		settings.ClientAuth = tls.RequestClientCert
		settings.VerifyPeerCertificate = func(chain [][]byte, _ [][]*x509.Certificate) error {
			fmt.Println("client certificates:", len(chain))
			return nil
		}
	}
	answer := http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		fmt.Fprint(response, request.TLS.ServerName, " ", request.TLS.ECHAccepted, " ", request.TLS.CurveID)
	})
	overQUIC := settings.Clone()
	overQUIC.NextProtos = []string{"h3"}
	go (&http3.Server{Handler: answer}).ServeListener(must(quic.ListenAddrEarly("127.0.0.1:"+os.Args[1], overQUIC, nil)))
	server := http.Server{Addr: "127.0.0.1:" + os.Args[1], Handler: answer, TLSConfig: settings}
	panic(server.ListenAndServeTLS("", ""))
}
