package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"

	"sluice/cmd/sluice/settings"
	"sluice/cmd/sluice/workspace"
	"sluice/coordinator/web"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
)

// UI serves the web pages of this user's local runs until ctx ends. If folder is not empty, the pages may also run the job
// files under it.
func UI(ctx context.Context, config *settings.Settings, folder string, stderr io.Writer) error {
	ctx, catalog, disconnect, err := config.Open(ctx)
	if err != nil {
		return err
	}
	defer disconnect()
	token, err := config.Token()
	if err != nil {
		return err
	}
	var jobs web.Workspace
	if folder != "" {
		if token == "" {
			if token, err = ownToken(config); err != nil {
				return err
			}
		}
		opened, err := workspace.Open(folder, catalog.History, config.TokenFile)
		if err != nil {
			return err
		}
		defer opened.Close()
		jobs = opened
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
	site := web.NewSite(server, nil, jobs)
	site.SetCatalog(catalog)
	site.Handle("GET /metrics", web.Viewer, metricsHandler(func(ctx context.Context, s *scrape) error { return s.addCluster(ctx, site) }))
	fmt.Fprintln(stderr, "sluice: sign in to the web pages at", site.SignInLink())
	if jobs != nil {
		fmt.Fprintln(stderr, "sluice: to run jobs, open Workspace there and give the token in", cmp.Or(config.TokenFile, "$SLUICE_TOKEN"))
	}
	<-ctx.Done()
	return nil
}

// ownToken returns the token that this user's workspaces have by default, and makes it the token file of config.
func ownToken(config *settings.Settings) (string, error) {
	folder := settings.StateFolder("ui")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", fault.New(fault.Refused, "cannot make a token: %w", err)
	}
	config.TokenFile = filepath.Join(folder, tokenName)
	return loadOrCreateToken(config.TokenFile)
}
