package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/rs/zerolog"

	"sluice/cmd/sluice/settings"
	"sluice/coordinator/web"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
)

// UI serves the web pages of this user's local runs until ctx ends.
func UI(ctx context.Context, config *settings.Settings, stderr io.Writer) error {
	ctx, catalog, disconnect, err := config.Open(ctx)
	if err != nil {
		return err
	}
	defer disconnect()
	token, err := config.Token()
	if err != nil {
		return err
	}
	_, serverTLS, err := config.TLS()
	if err != nil {
		return err
	}
	server, err := httpauth.Listen(httpauth.Options{
		Address: cmp.Or(config.HTTP, anyLocalPort), Token: cmp.Or(token, rand.Text()), TLS: serverTLS,
		State: func() string { return "serving" }, Log: config.Logger(stderr, zerolog.WarnLevel),
	})
	if err != nil {
		return fault.New(fault.Refused, "cannot serve at --http: %w", err)
	}
	defer server.Close()
	site := web.NewSite(server, nil)
	site.SetCatalog(catalog)
	site.Handle("GET /metrics", metricsHandler(func(ctx context.Context, s *scrape) error { return s.addCluster(ctx, site) }))
	fmt.Fprintln(stderr, "sluice: sign in to the web pages at", site.SignInLink())
	<-ctx.Done()
	return nil
}
