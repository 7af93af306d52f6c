package httpauth

import (
	"encoding/hex"
	"net/http"

	"sluice/internal/cluster/tokentls"
)

const metricsPath = "/metrics"

// MetricsKey returns a bearer secret that opens /metrics on every daemon of the cluster, and nothing else. A scraper can
// send it in the clear without giving away the token.
func MetricsKey(token string) string { return hex.EncodeToString(tokentls.Key(token, "metrics")) }

// HasMetricsKey reports whether a request is for /metrics and bears the metrics key.
func (s *Server) HasMetricsKey(r *http.Request) bool {
	return r.URL.Path == metricsPath && s.Options.Token != "" && SecretMatches(BearerToken(r), MetricsKey(s.Options.Token))
}

// HandleMetrics serves /metrics, with or without TLS, to requests that bear the token or the metrics key.
func (s *Server) HandleMetrics(handler http.Handler) {
	s.Public.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, r *http.Request) {
		if SecretMatches(BearerToken(r), s.Options.Token) || s.HasMetricsKey(r) {
			handler.ServeHTTP(w, r)
		} else {
			Unauthorized(w)
		}
	})
}
