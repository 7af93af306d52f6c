package tokentls

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"
)

const (
	token      = "0123456789abcdef0123456789abcdef"
	otherToken = "0123456789abcdef0123456789abcdee"
)

func loopback() net.IP { return net.IPv4(127, 0, 0, 1) }

// handshake connects the two over loopback, and returns the error of each.
func handshake(t *testing.T, client, server *tls.Config) (clientErr, serverErr error) {
	t.Helper()
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer func() { _ = listener.Close() }()
	accepted := make(chan error, 1)
	go func() {
		conn := must(listener.Accept()).(*tls.Conn)
		accepted <- conn.Handshake()
		_ = conn.Close()
	}()
	conn := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer func() { _ = conn.Close() }()
	clientErr = conn.Handshake()
	return clientErr, <-accepted
}

func TestBothEndsMustHoldTheToken(t *testing.T) {
	if clientErr, serverErr := handshake(t, Client(token, nil, loopback), Server(token)); clientErr != nil || serverErr != nil {
		t.Errorf("with one token: %v, %v", clientErr, serverErr)
	}
	for _, pair := range [][2]string{{token, otherToken}, {"", token}, {"", ""}} {
		if err, _ := handshake(t, Client(pair[0], nil, loopback), Server(pair[1])); !errors.Is(err, ErrOtherToken) {
			t.Errorf("with the tokens %q: got %v", pair, err)
		}
	}
	for name, certificates := range map[string][]tls.Certificate{"no": nil, "another token's": {keysOf(otherToken).certificate}, "a copied": {copied()}} {
		if _, err := handshake(t, &tls.Config{InsecureSkipVerify: true, Certificates: certificates}, Server(token)); err == nil {
			t.Errorf("the server accepts a client with %s certificate", name)
		}
	}
	if err, _ := handshake(t, Client(token, nil, loopback), &tls.Config{Certificates: []tls.Certificate{copied()}}); err == nil {
		t.Error("the client accepts a server with a copied certificate")
	}
}

// copied is the certificate that a server shows to anyone, without its private key.
func copied() tls.Certificate {
	return tls.Certificate{Certificate: keysOf(token).certificate.Certificate, PrivateKey: keysOf(otherToken).certificate.PrivateKey}
}

func TestClocksAndNamesPlayNoPart(t *testing.T) {
	client, server := Client(token, nil, loopback), Server(token)
	client.ServerName = "an-alias.example"
	client.Time = func() time.Time { return time.Unix(-1e6, 0) }
	server.Time = func() time.Time { return time.Now().AddDate(500, 0, 0) }
	if clientErr, serverErr := handshake(t, client, server); clientErr != nil || serverErr != nil {
		t.Errorf("got %v, %v", clientErr, serverErr)
	}
}

func TestAnOrdinaryCertificateIsCheckedAsUsual(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"head"}, IPAddresses: []net.IP{loopback()}}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	own := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}}
	own.RootCAs.AddCert(must(x509.ParseCertificate(signed)))
	server := &tls.Config{Certificates: own.Certificates, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: own.RootCAs}
	for _, c := range []struct {
		own      *tls.Config
		host     string
		dialed   net.IP
		accepted bool
	}{
		{own, "head", nil, true},
		{own, "127.0.0.1", loopback(), true},
		{own, "other", loopback(), false},
		{own, "127.0.0.2", net.IPv4(127, 0, 0, 2), false},
		{nil, "head", loopback(), false},
	} {
		client := Client(token, c.own, func() net.IP { return c.dialed })
		client.ServerName = c.host
		clientErr, serverErr := handshake(t, client, server)
		_, refused := errors.AsType[*tls.CertificateVerificationError](clientErr)
		if refused == c.accepted || (serverErr == nil) != c.accepted {
			t.Errorf("%+v: got %v, %v", c, clientErr, serverErr)
		}
	}
}

// The values come from Python's hashlib and hmac.
func TestTheDerivationNeverChanges(t *testing.T) {
	for token, want := range map[string]string{
		token:    "fb9ccd5d8e600213 6c03c41a61b8d048",
		"secret": "78715b7b9374b9c9 1519b5865c991153",
	} {
		seed := keysOf(token).certificate.PrivateKey.(ed25519.PrivateKey).Seed()
		if got := fmt.Sprintf("%x %x", seed[:8], Key(token, "metrics")[:8]); got != want {
			t.Errorf("%s gives %s, want %s", token, got, want)
		}
	}
}
