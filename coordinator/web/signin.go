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
)

const (
	// linkLife is short because the link is printed, and so lies in logs.
	linkLife    = 24 * time.Hour
	sessionLife = 30 * 24 * time.Hour
	// longestForm has room for the longest token, escaped.
	longestForm = 4 << 10

	linkKey = "link"
)

// keys derives from the token keys that expire, and that open the site but nothing else. They do
// not reveal the token, and every coordinator of a cluster accepts them.
type keys string

func (k keys) make(purpose string, expiry time.Time) string {
	mac := hmac.New(sha256.New, []byte(k))
	fmt.Fprintf(mac, "sluice web %d %s", expiry.Unix(), purpose)
	return fmt.Sprintf("%d-%x", expiry.Unix(), mac.Sum(nil)[:16])
}

func (k keys) valid(purpose, key string) bool {
	digits, _, _ := strings.Cut(key, "-")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	expiry := time.Unix(seconds, 0)
	return k != "" && err == nil && time.Now().Before(expiry) && httpauth.SecretMatches(key, k.make(purpose, expiry))
}

// sessionKey ties a session to the name under which the browser knows this server.
func sessionKey(r *http.Request) string { return "session at " + r.Host }

// cookieName holds the port, since a browser has one set of cookies for all of a host's.
func (s *Site) cookieName() string { return "sluice-" + strconv.Itoa(s.server.Bound.Port) }

// SignInLink gives an address that signs a browser in. It does not hold the token.
func (s *Site) SignInLink() string {
	address := s.server.Bound
	host, _, _ := net.SplitHostPort(s.server.Options.Address)
	if address.IP.IsUnspecified() {
		var err error
		if host, err = os.Hostname(); err != nil {
			host = "localhost"
		}
	}
	return s.server.URL(net.JoinHostPort(host, strconv.Itoa(address.Port))) + "/signin?key=" + s.keys.make(linkKey, time.Now().Add(linkLife))
}

func (s *Site) hasBearer(r *http.Request) bool {
	return httpauth.SecretMatches(httpauth.BearerToken(r), string(s.keys)) || s.keys.valid(linkKey, httpauth.BearerToken(r))
}

func (s *Site) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(s.cookieName())
	return (err == nil && s.keys.valid(sessionKey(r), cookie.Value)) || s.hasBearer(r)
}

// answersTo refuses a name that someone else has pointed at this machine's loopback address. The
// names of any other address are not known here; under a wrong one, a browser has no session.
func (s *Site) answersTo(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	own, _, _ := net.SplitHostPort(s.server.Options.Address)
	return !s.server.Bound.IP.IsLoopback() || net.ParseIP(host) != nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, own)
}

func (s *Site) signInWithToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, longestForm)
	s.signIn(w, r, httpauth.SecretMatches(strings.TrimSpace(r.PostFormValue("token")), string(s.keys)))
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request, proven bool) {
	if !proven {
		serveHTML(w, http.StatusUnauthorized, "signin.html")
		return
	}
	// Lax lets a link to a job, sent in a chat, open. Such a request changes nothing and gets no data.
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: s.keys.make(sessionKey(r), time.Now().Add(sessionLife)), Path: "/",
		MaxAge: int(sessionLife.Seconds()), HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
