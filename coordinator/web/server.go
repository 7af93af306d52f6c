// Package web is the daemons' HTTP listener, on which all but /healthz needs the cluster's token,
// and the pages and JSON that a coordinator or sluice ui serves there.
package web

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
)

// headerTimeout keeps a peer that connects and says nothing from holding a descriptor.
const headerTimeout = time.Minute

// Options configure a Server.
type Options struct {
	// Address is the HOST:PORT to listen at.
	Address string
	Token   string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// State says in a word what the daemon is doing, for /healthz.
	State func() string
	Log   zerolog.Logger
}

// A Server serves from Listen until Close. Handlers may be added at any time.
type Server struct {
	// Guarded is behind the token, and Open is not.
	Guarded, Open *http.ServeMux

	options Options
	scheme  string
	address *net.TCPAddr
	http    *http.Server
	served  chan struct{}
}

// Listen starts a Server.
func Listen(options Options) (*Server, error) {
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Guarded: http.NewServeMux(), Open: http.NewServeMux(), options: options,
		scheme: "http", address: listener.Addr().(*net.TCPAddr), served: make(chan struct{}),
	}
	if options.TLS != nil {
		s.scheme, listener = "https", tls.NewListener(listener, options.TLS)
	}
	s.Open.Handle("/", guard(options.Token, s.Guarded))
	s.Open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"status": "ok", "state": options.State()})
	})
	s.http = &http.Server{Handler: s.Open, ReadHeaderTimeout: headerTimeout, ErrorLog: stdlog.New(warnings{options.Log}, "", 0)}
	go func() {
		defer close(s.served)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Log.Error().Err(err).Msg("stopped serving HTTP")
		}
	}()
	return s, nil
}

// Address is where the server listens.
func (s *Server) Address() *net.TCPAddr { return s.address }

// URL is the server's, for those who reach it at HOST:PORT.
func (s *Server) URL(hostPort string) string { return s.scheme + "://" + hostPort }

// Close ends the server and its connections.
func (s *Server) Close() {
	_ = s.http.Close() // It can fail only to close the listener, which is then of no use anyway.
	<-s.served
}

func guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isToken(bearer(r), token) {
			askForToken(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func bearer(r *http.Request) string {
	if given, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return given
	}
	return ""
}

func isToken(given, token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

func askForToken(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	refuse(w, http.StatusUnauthorized, "send the cluster's token in the header Authorization: Bearer TOKEN")
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

func refuse(w http.ResponseWriter, code int, message string) {
	reply(w, code, map[string]string{"error": message})
}

type warnings struct{ log zerolog.Logger }

func (w warnings) Write(line []byte) (int, error) {
	w.log.Warn().Msg(strings.TrimSpace(string(line)))
	return len(line), nil
}
