package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/internal/fault"
)

const (
	tokenVariable = "SLUICE_TOKEN"
	// maxTokenBytes keeps the token within the 4 KiB limit on a NATS client's CONNECT line.
	maxTokenBytes = 512
)

// Token returns the cluster's secret, or "" if none was given.
func (s *Settings) Token() (string, error) {
	if s.TokenFile == "" {
		return s.token, checkToken(s.token, tokenVariable)
	}
	return ReadToken(s.TokenFile)
}

// ReadToken reads a token file, ignoring a byte order mark and surrounding white space.
func ReadToken(path string) (string, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 2*maxTokenBytes))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return "", fault.New(fault.Refused, "cannot read the token: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" {
		return "", fault.New(fault.Refused, "the token file %s is empty", path)
	}
	return token, checkToken(token, path)
}

// checkToken rejects a token that an HTTP header cannot carry. The error never includes the token.
func checkToken(token, source string) error {
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return fault.New(fault.Refused, "%s must hold only the token: one line of at most %d bytes", source, maxTokenBytes)
	}
	return nil
}

// TLS returns the configurations for connecting and for serving. Each is nil if the settings do not ask for it.
func (s *Settings) TLS() (client, server *tls.Config, err error) {
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return nil, nil, fault.New(fault.Refused, "--tls-cert and --tls-key go together")
	}
	if s.TLSCA == "" && s.TLSCert == "" && !strings.HasPrefix(s.Cluster, "tls://") {
		return nil, nil, nil
	}
	client = &tls.Config{MinVersion: tls.VersionTLS12}
	if s.TLSCA != "" {
		authorities, err := os.ReadFile(s.TLSCA)
		if err != nil {
			return nil, nil, fault.New(fault.Refused, "cannot read --tls-ca: %w", err)
		}
		client.RootCAs = x509.NewCertPool()
		if !client.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, nil, fault.New(fault.Refused, "%s holds no certificate in PEM form", s.TLSCA)
		}
	}
	if s.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, nil, fault.New(fault.Refused, "cannot use the certificate %s with the key %s: %w", s.TLSCert, s.TLSKey, err)
		}
		client.Certificates = []tls.Certificate{certificate}
		server = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: client.Certificates}
	}
	return client, server, nil
}

// SecretFiles returns the files that grant access to the cluster. A job must not ship or read them.
// Call Resolve first.
func (s *Settings) SecretFiles() []string { return []string{s.TokenFile, s.Credentials, s.TLSKey} }
