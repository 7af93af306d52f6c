package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/cluster/tokentls"
)

const (
	// linkLifetime is short because the link is printed, and so ends up in log files.
	linkLifetime    = 24 * time.Hour
	sessionLifetime = 30 * 24 * time.Hour
	// maxFormBytes fits the longest token after URL encoding.
	maxFormBytes = 4 << 10

	linkPurpose = "link"
)

// A signer is the cluster's token, used to sign expiring keys for sign-in links and session cookies. A key grants
// access to the site only, does not reveal the token, and works on every coordinator.
type signer string

func (k signer) sign(purpose string, expiry time.Time) string {
	mac := hmac.New(sha256.New, tokentls.Key(string(k), "web pages"))
	fmt.Fprintf(mac, "sluice web %d %s", expiry.Unix(), purpose)
	return fmt.Sprintf("%d-%x", expiry.Unix(), mac.Sum(nil)[:16])
}

func (k signer) valid(purpose, key string) bool {
	digits, _, _ := strings.Cut(key, "-")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	expiry := time.Unix(seconds, 0)
	return k != "" && err == nil && time.Now().Before(expiry) && httpauth.SecretMatches(key, k.sign(purpose, expiry))
}

// sessionPurpose binds a session to the host name that the browser used.
func sessionPurpose(r *http.Request) string { return "session at " + r.Host }

// cookieName includes the port, because browsers share cookies between all ports of a host.
func (s *Site) cookieName() string { return "sluice-" + strconv.Itoa(s.server.Bound.Port) }

// SignInLink returns a URL that signs a browser in. It does not contain the token.
func (s *Site) SignInLink() string {
	address := s.server.Bound
	host, _, _ := net.SplitHostPort(s.server.Options.Address)
	if address.IP.IsUnspecified() {
		var err error
		if host, err = os.Hostname(); err != nil {
			host = "localhost"
		}
	}
	return s.server.URL(net.JoinHostPort(host, strconv.Itoa(address.Port))) + "/signin?key=" + s.signer.sign(linkPurpose, time.Now().Add(linkLifetime))
}

func (s *Site) hasBearer(r *http.Request) bool {
	return httpauth.SecretMatches(httpauth.BearerToken(r), string(s.signer)) || s.signer.valid(linkPurpose, httpauth.BearerToken(r)) ||
		s.server.HasMetricsKey(r)
}

func (s *Site) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(s.cookieName())
	return (err == nil && s.signer.valid(sessionPurpose(r), cookie.Value)) || s.hasBearer(r)
}

// allowsHost checks a request's Host header, to guard against DNS rebinding. A server on a loopback address accepts
// only an IP address, localhost or the name it listens on. A server on any other address cannot know its valid names,
// and accepts them all. That is safe because a browser sends the session cookie only to the host name that set it.
func (s *Site) allowsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	own, _, _ := net.SplitHostPort(s.server.Options.Address)
	return !s.server.Bound.IP.IsLoopback() || net.ParseIP(host) != nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, own)
}

func (s *Site) signInWithToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	s.signIn(w, r, httpauth.SecretMatches(strings.TrimSpace(r.PostFormValue("token")), string(s.signer)))
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request, authenticated bool) {
	if !authenticated {
		serveHTML(w, http.StatusUnauthorized, "signin.html")
		return
	}
	// SameSite=Lax lets a link from a chat open a job's page. That request changes nothing and returns no data.
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: s.signer.sign(sessionPurpose(r), time.Now().Add(sessionLifetime)), Path: "/",
		MaxAge: int(sessionLifetime.Seconds()), HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
