package httpauth

import (
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/tokentls"
)

const (
	bearerPrefix = "Bearer "
	// headerTimeout stops a peer that connects and sends nothing from holding a file descriptor.
	headerTimeout = time.Minute
)

// Options configure a Server.
type Options struct {
	// Address is the HOST:PORT to listen at.
	Address string
	Token   string
	// TLS has the user's certificate. If it is set, nothing is served in the clear.
	TLS *tls.Config
	// State returns the one word, such as "standby", that /healthz reports.
	State func() string
	Log   zerolog.Logger
}

// A Server serves from Listen until Close. Handlers may be added at any time.
type Server struct {
	// Handlers on Private require the token, and TLS beyond loopback. Those on Public must do their own checks.
	Private, Public *http.ServeMux
	Options         Options
	// Bound is the address that the listener got. It has the real port when port 0 was asked for.
	Bound *net.TCPAddr

	http   *http.Server
	served chan struct{}
}

// Listen starts a Server. It answers /healthz without the token.
func Listen(options Options) (*Server, error) {
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, err
	}
	s := &Server{Private: http.NewServeMux(), Public: http.NewServeMux(), Options: options, Bound: listener.Addr().(*net.TCPAddr), served: make(chan struct{})}
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	} else {
		listener = newDualListener(listener, tokentls.Server(options.Token))
	}
	s.Public.Handle("/", Require(options.Token, http.HandlerFunc(s.servePrivate)))
	s.Public.HandleFunc("GET /healthz", s.serveHealth)
	s.http = &http.Server{Handler: s.Public, ReadHeaderTimeout: headerTimeout, ErrorLog: stdlog.New(warningWriter{options.Log}, "", 0)}
	go func() {
		defer close(s.served)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Log.Error().Err(err).Msg("stopped serving HTTP")
		}
	}()
	return s, nil
}

// Require wraps a handler so that it serves only requests that bear the token.
func Require(token string, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if SecretMatches(BearerToken(r), token) {
			handler.ServeHTTP(w, r)
		} else {
			Unauthorized(w)
		}
	})
}

// serveHealth fails if the request names a state and the daemon is in another, since a probe reads only the status code.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	code, state := http.StatusOK, s.Options.State()
	if wanted := r.URL.Query().Get("state"); wanted != "" && wanted != state {
		code = http.StatusServiceUnavailable
	}
	WriteJSON(w, code, map[string]string{"status": "ok", "state": state})
}

func (s *Server) servePrivate(w http.ResponseWriter, r *http.Request) {
	if r.TLS == nil && !isLoopback(r.RemoteAddr) {
		WriteError(w, http.StatusForbidden, "data leaves this machine only encrypted; use the same release of Sluice everywhere")
		return
	}
	s.Private.ServeHTTP(w, r)
}

// DataURL returns the base URL for a Client that reaches the server at hostPort. It is plain HTTP only if both ends are
// known to be on loopback.
func (s *Server) DataURL(hostPort string) string {
	if s.Bound.IP.IsLoopback() && isLoopback(hostPort) {
		return s.URL(hostPort)
	}
	return "https://" + hostPort
}

// URL returns the base URL for browsers and probes that reach the server at hostPort.
func (s *Server) URL(hostPort string) string {
	if s.Options.TLS != nil {
		return "https://" + hostPort
	}
	return "http://" + hostPort
}

// Close stops the server and closes its connections.
func (s *Server) Close() {
	_ = s.http.Close() // Only closing the listener can fail, and nothing uses it afterwards.
	<-s.served
}

// BearerToken returns the token in a request's Authorization header, or "" if there is none.
func BearerToken(r *http.Request) string {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), bearerPrefix); ok {
		return token
	}
	return ""
}

// SecretMatches compares in constant time. Nothing matches an empty secret.
func SecretMatches(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// Unauthorized answers a request that lacks the token.
func Unauthorized(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	WriteError(w, http.StatusUnauthorized, "send the cluster's token in the header Authorization: Bearer TOKEN")
}

// WriteJSON answers with a JSON body that browsers must not cache.
func WriteJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // This fails only if the client has disconnected.
}

// WriteError answers with {"error": message}.
func WriteError(w http.ResponseWriter, code int, message string) {
	WriteJSON(w, code, map[string]string{"error": message})
}

// warningWriter logs each of net/http's error messages as a warning.
type warningWriter struct{ log zerolog.Logger }

func (w warningWriter) Write(line []byte) (int, error) {
	w.log.Warn().Msg(strings.TrimSpace(string(line)))
	return len(line), nil
}
