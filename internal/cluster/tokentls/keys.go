// Package tokentls encrypts a cluster's connections with nothing but its token.
//
// Every process derives the same Ed25519 key pair from the token, and both ends of a TLS 1.3 connection show a
// certificate for it. Each end accepts the other only if the public key is its own, and TLS proves that the other
// holds the private key. Names, dates and authorities play no part, so a connection works through any tunnel or
// alias, and with any clock.
//
// The session keys come from the handshake, so a recording stays unreadable even to someone who later learns the token.
// The handshake hides the public key from those who only listen. Anyone who connects is shown it, though, and can test
// guesses at the token against it. That is why a short token is stretched.
//
// Use Server to accept connections and Client to make them. Nothing is derived before the first handshake.
package tokentls

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

const (
	// StrongLength is the length of a token that a coordinator makes, which has 128 random bits. A shorter token is
	// assumed to have been chosen by a person.
	StrongLength = 26
	// stretchRounds makes each guess at a short token cost about a tenth of a second of one processor.
	stretchRounds = 600_000
	// certificateName marks a certificate as derived from a token. It is a sentence because a program that expects a host
	// name, such as an earlier release, quotes it in its error.
	certificateName = "this-cluster-encrypts-with-its-token.upgrade-sluice-to-connect.invalid"
)

// keys holds what has been derived from one token.
type keys struct {
	root        []byte
	certificate tls.Certificate
}

// derived maps a token to the function that returns its keys, so that a process stretches its token once.
var derived sync.Map

func keysOf(token string) *keys {
	get, _ := derived.LoadOrStore(token, sync.OnceValue(func() *keys { return derive(token) }))
	return get.(func() *keys)()
}

// derive is part of the protocol between releases: a test pins its result.
func derive(token string) *keys {
	rounds := 1
	if len(token) < StrongLength {
		rounds = stretchRounds
	}
	k := &keys{root: must(pbkdf2.Key(sha256.New, token, []byte("sluice cluster token"), rounds, sha256.Size))}
	private := ed25519.NewKeyFromSeed(k.expand("tls"))
	template := &x509.Certificate{
		DNSNames:  []string{certificateName},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's value for no expiry.
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	k.certificate = tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private, Leaf: must(x509.ParseCertificate(signed))}
	return k
}

func (k *keys) expand(purpose string) []byte {
	return must(hkdf.Expand(sha256.New, k.root, purpose, sha256.Size))
}

// Key derives a key for a purpose other than TLS. Showing it, or something signed with it, makes the token no easier to
// guess than a handshake does.
func Key(token, purpose string) []byte { return keysOf(token).expand("key for " + purpose) }

// must is for calls that fail only on bad parameters, which are constants here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
