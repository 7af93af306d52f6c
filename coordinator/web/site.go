// Package web serves the web pages and JSON API of a coordinator or of sluice ui, and signs browsers in. The pages
// are static files that poll the API. Call NewSite on a listening server, and then SetCatalog once the jobs can be
// read.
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

// contentPolicy lets a page load only this server's files, and forbids turning strings into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// LiveAttempts reads a running job's attempts straight from a coordinator in this process. It returns nil if it
// cannot, and the site then asks over NATS.
type LiveAttempts func(ctx context.Context, jobID string) []protocol.Attempt

// A Site is the pages and the API on a Server.
type Site struct {
	server       *httpauth.Server
	signer       signer
	liveAttempts LiveAttempts
	catalog      atomic.Pointer[cachedCatalog]
	workspace    Workspace
}

// A Workspace is a folder whose jobs the pages may run.
type Workspace interface {
	// AddRoutes adds its part of the API.
	AddRoutes(site *Site)
	// Confine fails unless a location lies within the folder.
	Confine(location string) error
}

// NewSite adds the pages and the API to a server. The API answers 503 until SetCatalog is called. liveAttempts and
// workspace may be nil.
func NewSite(s *httpauth.Server, liveAttempts LiveAttempts, workspace Workspace) *Site {
	site := &Site{server: s, signer: signer(s.Options.Token), liveAttempts: liveAttempts, workspace: workspace}
	for _, path := range []string{"/{$}", "/jobs/", "/executors", "/schedules", "/schedules/", "/workspace"} {
		site.handlePublic("GET "+path, site.servePage)
	}
	site.handlePublic("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, pages, "pages/"+r.PathValue("name"))
	})
	site.addSignIn()
	site.addAPI()
	if workspace != nil {
		workspace.AddRoutes(site)
	}
	return site
}

// SetCatalog sets where the site reads its jobs from.
func (s *Site) SetCatalog(catalog *client.Catalog) {
	cached := &cachedCatalog{Catalog: catalog, liveAttempts: s.liveAttempts}
	if catalog.Cluster != nil {
		cached.directory = catalog.Cluster.Directory()
	}
	s.catalog.Store(cached)
}

func (s *Site) currentCatalog() (*cachedCatalog, error) {
	if catalog := s.catalog.Load(); catalog != nil {
		return catalog, nil
	}
	return nil, fault.New(fault.Unreachable, "this coordinator has not reached NATS yet")
}

// Handle adds a handler that requires a role and refuses requests made by other websites.
func (s *Site) Handle(pattern string, needed Role, handler http.Handler) {
	s.handlePublic(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch role, from := s.roleOf(r), r.Header.Get("Sec-Fetch-Site"); {
		case role == nobody:
			httpauth.Unauthorized(w)
		case from == "cross-site" || from == "same-site":
			httpauth.WriteError(w, http.StatusForbidden, crossSiteMessage)
		case role < needed:
			httpauth.WriteError(w, http.StatusForbidden, "this needs the token: the printed link does not allow it")
		default:
			handler.ServeHTTP(w, r)
		}
	})
}

const crossSiteMessage = "a request from another site's page is refused"

func (s *Site) handlePublic(pattern string, handler http.HandlerFunc) {
	var sameOrigin http.CrossOriginProtection
	s.server.Public.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.allowsHost(r.Host) && s.bearerRole(r) == nobody:
			httpauth.WriteError(w, http.StatusForbidden, "this server is on a loopback address, and answers only to that or to localhost")
		case sameOrigin.Check(r) != nil:
			httpauth.WriteError(w, http.StatusForbidden, crossSiteMessage)
		default:
			handler(w, r)
		}
	})
}

// servePage returns the same HTML for every page. Its script picks the view from the URL.
func (s *Site) servePage(w http.ResponseWriter, r *http.Request) {
	if s.roleOf(r) == nobody {
		s.rememberPage(w, r, r.URL.RequestURI())
		serveHTML(w, http.StatusUnauthorized, "signin.html")
		return
	}
	serveHTML(w, http.StatusOK, "index.html")
}

func serveHTML(w http.ResponseWriter, code int, name string) {
	text, _ := pages.ReadFile("pages/" + name) // It is embedded.
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write(text) // This fails only if the client has disconnected.
}
