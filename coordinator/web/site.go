// Package web serves the web pages, JSON API and metrics of a coordinator or of sluice ui.
package web

import (
	"context"
	"embed"
	"net/http"
	"sync/atomic"

	"sluice/internal/cluster/client"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

//go:embed pages
var pages embed.FS

// contentPolicy lets a page load only this server's own files, and never turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// LiveAttempts gives the attempts of a live job without a message, or nil if it cannot.
type LiveAttempts func(ctx context.Context, jobID string) []protocol.Attempt

// A Site is the pages and the API on a Server.
type Site struct {
	server   *httpauth.Server
	keys     keys
	shortcut LiveAttempts
	source   atomic.Pointer[source]
}

// NewSite serves the pages and the API. They have nothing to show until Show. The shortcut may be nil.
func NewSite(s *httpauth.Server, shortcut LiveAttempts) *Site {
	site := &Site{server: s, keys: keys(s.Options.Token), shortcut: shortcut}
	for _, path := range []string{"/{$}", "/jobs/", "/executors", "/schedules"} {
		site.handleOpen("GET "+path, site.servePage)
	}
	site.handleOpen("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, pages, "pages/"+r.PathValue("name"))
	})
	site.handleOpen("GET /signin", func(w http.ResponseWriter, r *http.Request) {
		site.signIn(w, r, site.keys.valid(linkKey, r.URL.Query().Get("key")))
	})
	site.handleOpen("POST /signin", site.signInWithToken)
	site.addAPI()
	return site
}

// Show gives the site its jobs.
func (s *Site) Show(catalog *client.Catalog) { s.source.Store(newSource(catalog, s.shortcut)) }

func (s *Site) shown() (*source, error) {
	if src := s.source.Load(); src != nil {
		return src, nil
	}
	return nil, fault.New(fault.Unreachable, "this coordinator has not reached NATS yet")
}

// Handle serves data to those who are signed in, and to none of the other sites that they visit.
func (s *Site) Handle(pattern string, handler http.Handler) {
	s.handleOpen(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch from := r.Header.Get("Sec-Fetch-Site"); {
		case !s.signedIn(r):
			httpauth.Unauthorized(w)
		case from == "cross-site" || from == "same-site":
			httpauth.WriteError(w, http.StatusForbidden, foreignRequest)
		default:
			handler.ServeHTTP(w, r)
		}
	})
}

const foreignRequest = "a request from another site's page is refused"

func (s *Site) handleOpen(pattern string, handler http.HandlerFunc) {
	var sameOrigin http.CrossOriginProtection
	s.server.Public.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.answersTo(r.Host) && !s.hasBearer(r):
			httpauth.WriteError(w, http.StatusForbidden, "this server is on a loopback address, and answers only to that or to localhost")
		case sameOrigin.Check(r) != nil:
			httpauth.WriteError(w, http.StatusForbidden, foreignRequest)
		default:
			handler(w, r)
		}
	})
}

// servePage gives every page the same file, whose script reads the address.
func (s *Site) servePage(w http.ResponseWriter, r *http.Request) {
	if s.signedIn(r) {
		serveHTML(w, http.StatusOK, "index.html")
	} else {
		serveHTML(w, http.StatusUnauthorized, "signin.html")
	}
}

func serveHTML(w http.ResponseWriter, code int, name string) {
	text, _ := pages.ReadFile("pages/" + name) // It is embedded.
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write(text) // It fails only if the client has gone.
}
