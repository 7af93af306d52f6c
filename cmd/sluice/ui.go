package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"sluice/cmd/sluice/settings"
	"sluice/coordinator/web"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/metrics"
)

func newUICommand() *cobra.Command {
	var config settings.Settings
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve web pages of this user's local runs",
		Long: "Serve web pages of this user's local runs, ended and under way, until interrupted. It prints a\n" +
			"link that signs a browser in. A cluster's pages are served by its coordinator.",
		Example: "  sluice ui --http 127.0.0.1:8080",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return serveUI(cmd.Context(), &config, cmd.ErrOrStderr())
		},
	}
	command.Flags().SortFlags = false
	config.AddFlags(command.Flags(), settings.UI)
	return command
}

func serveUI(ctx context.Context, config *settings.Settings, stderr io.Writer) error {
	ctx, catalog, disconnect, err := config.Open(ctx)
	if err != nil {
		return err
	}
	defer disconnect()
	token, err := config.Token()
	if err != nil {
		return err
	}
	_, serving, err := config.TLS()
	if err != nil {
		return err
	}
	server, err := httpauth.Listen(httpauth.Options{
		Address: cmp.Or(config.HTTP, "127.0.0.1:0"), Token: cmp.Or(token, rand.Text()), TLS: serving,
		State: func() string { return "serving" }, Log: config.Logger(stderr, zerolog.WarnLevel),
	})
	if err != nil {
		return fault.New(fault.Refused, "cannot serve at --http: %w", err)
	}
	defer server.Close()
	site := web.NewSite(server, nil)
	site.Show(catalog)
	site.Handle("GET /metrics", metrics.Handler(site.Gather))
	fmt.Fprintln(stderr, "sluice: sign in to the web pages at", site.SignInLink())
	<-ctx.Done()
	return nil
}
