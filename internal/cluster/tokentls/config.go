package tokentls

import (
	"cmp"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
)

// ErrOtherToken means that the other end's certificate was derived from another token.
var ErrOtherToken = errors.New("the other side has a different token")

// Server returns a configuration that accepts only clients which hold the token.
func Server(token string) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &keysOf(token).certificate, nil },
		ClientAuth:             tls.RequireAnyClientCert,
		VerifyConnection:       func(state tls.ConnectionState) error { return verifyToken(token, state.PeerCertificates[0]) },
		SessionTicketsDisabled: true,
		// Small first records help a browser to draw a page early, and only slow a copy down.
		DynamicRecordSizingDisabled: true,
	}
}

// Client returns a configuration that accepts a server which holds the token, or one with an ordinary certificate for
// its host. It serves one handshake at a time.
//
// own has the user's authorities and certificate. If it is nil, the system's authorities are trusted. dialed returns the
// address that the connection was made to, which an ordinary certificate must list if the host has no name.
func Client(token string, own *tls.Config, dialed func() net.IP) *tls.Config {
	config := cmp.Or(own.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	config.DynamicRecordSizingDisabled = true
	var serverHasToken bool
	config.InsecureSkipVerify = true // VerifyConnection takes the place of the standard check.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		serverHasToken = slices.Contains(state.PeerCertificates[0].DNSNames, certificateName)
		if serverHasToken {
			return verifyToken(token, state.PeerCertificates[0])
		}
		return verifyHost(state.PeerCertificates, config.RootCAs, cmp.Or(state.ServerName, dialed().String()))
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if serverHasToken {
			return &keysOf(token).certificate, nil
		}
		for _, certificate := range config.Certificates {
			if request.SupportsCertificate(&certificate) == nil {
				return &certificate, nil
			}
		}
		return &tls.Certificate{}, nil
	}
	return config
}

// verifyToken accepts nothing for an empty token, whose key anyone can derive.
func verifyToken(token string, peer *x509.Certificate) error {
	if key, ok := peer.PublicKey.(ed25519.PublicKey); !ok || token == "" || !key.Equal(keysOf(token).certificate.Leaf.PublicKey) {
		return ErrOtherToken
	}
	return nil
}

// verifyHost is the check that crypto/tls makes by default.
func verifyHost(chain []*x509.Certificate, roots *x509.CertPool, host string) error {
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
