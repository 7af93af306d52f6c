package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/cluster/tokentls"
)

const (
	// linkLifetime is short because the link is printed, and so ends up in log files.
	linkLifetime      = 24 * time.Hour
	sessionLifetime   = 30 * 24 * time.Hour
	challengeLifetime = time.Minute
	// wantedLifetime is how long the page that a user wanted is remembered, in the cookie with wantedSuffix.
	wantedLifetime, wantedSuffix = 10 * time.Minute, "-wanted"
	// maxFormBytes fits the longest token after URL encoding.
	maxFormBytes = 4 << 10

	linkPurpose, challengePurpose = "link", "challenge"
)

// A Role says what a caller may do. Each includes those before it.
type Role int

// The roles.
const (
	nobody Role = iota
	// A Viewer has the printed link, and may read and kill jobs.
	Viewer
	// An Operator has the token, and may also start work.
	Operator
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

// sessionPurpose binds a session to a role, and to the host name that the browser used.
func sessionPurpose(r *http.Request, role Role) string {
	if role == Operator {
		return "operator's session at " + r.Host
	}
	return "session at " + r.Host
}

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

// bearerRole returns the role that a request's Authorization header gives it.
func (s *Site) bearerRole(r *http.Request) Role {
	switch bearer := httpauth.BearerToken(r); {
	case httpauth.SecretMatches(bearer, string(s.signer)):
		return Operator
	case s.signer.valid(linkPurpose, bearer), s.server.HasMetricsKey(r):
		return Viewer
	}
	return nobody
}

func (s *Site) roleOf(r *http.Request) Role {
	role := s.bearerRole(r)
	if cookie, err := r.Cookie(s.cookieName()); err == nil {
		for _, granted := range []Role{Viewer, Operator} {
			if s.signer.valid(sessionPurpose(r, granted), cookie.Value) {
				role = max(role, granted)
			}
		}
	}
	return role
}

// allowsHost checks a request's Host header, to guard against DNS rebinding. A server on a loopback address accepts
// only an IP address, localhost or the name it listens on. A server on any other address cannot know its valid names,
// and accepts them all. That is safe because a browser sends the session cookie only to the host name that set it.
func (s *Site) allowsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	own, _, _ := net.SplitHostPort(s.server.Options.Address)
	return !s.server.Bound.IP.IsLoopback() || net.ParseIP(host) != nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, own)
}

func (s *Site) addSignIn() {
	s.handlePublic("GET /signin", func(w http.ResponseWriter, r *http.Request) {
		s.rememberPage(w, r, r.URL.Query().Get("next"))
		s.signIn(w, r, max(Viewer, s.roleOf(r)), s.signer.valid(linkPurpose, r.URL.Query().Get("key")))
	})
	s.handlePublic("GET /signin/challenge", func(w http.ResponseWriter, _ *http.Request) {
		httpauth.WriteJSON(w, http.StatusOK, s.signer.sign(challengePurpose, time.Now().Add(challengeLifetime)))
	})
	s.handlePublic("POST /signin", func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		hasToken := httpauth.SecretMatches(strings.TrimSpace(r.PostFormValue("token")), string(s.signer))
		s.signIn(w, r, Operator, hasToken || s.signer.proves(r.PostFormValue("challenge"), r.PostFormValue("proof")))
	})
	s.handlePublic("POST /signout", func(w http.ResponseWriter, r *http.Request) {
		setCookie(w, r, s.cookieName(), "", -time.Second)
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
}

// proves checks the answer to a challenge, by which a page on plain HTTP shows that it has the token without sending it.
func (k signer) proves(challenge, proof string) bool {
	mac := hmac.New(sha256.New, []byte(k))
	fmt.Fprint(mac, "sluice sign-in ", challenge)
	return k.valid(challengePurpose, challenge) && httpauth.SecretMatches(proof, hex.EncodeToString(mac.Sum(nil)))
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request, role Role, authenticated bool) {
	if !authenticated {
		serveHTML(w, http.StatusUnauthorized, "signin.html")
		return
	}
	setCookie(w, r, s.cookieName(), s.signer.sign(sessionPurpose(r, role), time.Now().Add(sessionLifetime)), sessionLifetime)
	page := "/"
	if cookie, err := r.Cookie(s.cookieName() + wantedSuffix); err == nil {
		if wanted, err := url.QueryUnescape(cookie.Value); err == nil && pagePattern.MatchString(wanted) {
			page = wanted
		}
		setCookie(w, r, cookie.Name, "", -time.Second)
	}
	http.Redirect(w, r, page, http.StatusSeeOther)
}

// pagePattern matches the addresses of this site's pages, and nothing that a browser would take for another site's.
var pagePattern = regexp.MustCompile(`^/(?:jobs|executors|schedules|workspace)(?:[/?][[:graph:]]*)?$`)

// rememberPage notes the page to open after signing in, whether that is done with the form or with the link.
func (s *Site) rememberPage(w http.ResponseWriter, r *http.Request, page string) {
	if pagePattern.MatchString(page) {
		setCookie(w, r, s.cookieName()+wantedSuffix, url.QueryEscape(page), wantedLifetime)
	}
}

// setCookie uses SameSite=Lax, so that a link from a chat can open a job's page. That request changes nothing and returns no
// data.
func setCookie(w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
}
