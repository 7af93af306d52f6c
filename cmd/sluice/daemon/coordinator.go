package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/cmd/sluice/settings"
	"sluice/coordinator"
	"sluice/coordinator/web"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/metrics"
	"sluice/internal/pause"
	"sluice/internal/storage/node"
)

const (
	defaultListen = "127.0.0.1:4222"
	anyLocalPort  = "127.0.0.1:0"
	// defaultLease may run out while NATS elects a leader. A coordinator then steps down, and it or
	// another resumes from the journal, which costs less than a slow failover every time.
	defaultLease = 6 * time.Second
	retryWait    = time.Second
	// askPatience is how long a daemon's own requests wait for a coordinator.
	askPatience = 12 * time.Second
)

// A leader is a coordinator's process, whether it is in charge or a standby.
type leader struct {
	config           *settings.Settings
	log              zerolog.Logger
	token            string
	dialing, serving *tls.Config
	web              *httpauth.Server
	site             *web.Site
	// leading is nil while it is a standby.
	leading atomic.Pointer[coordinator.Coordinator]
}

// Coordinator runs a coordinator until ctx ends. Its jobs go on under the next.
func Coordinator(ctx context.Context, config *settings.Settings, log zerolog.Logger) error {
	if config.NATS != "" && config.Listen != "" {
		return fault.New(fault.Refused, "--listen starts NATS here and --nats uses your own; choose one")
	} else if len(config.Data) > 1 {
		return fault.New(fault.Refused, "a coordinator takes one --data folder")
	}
	l := &leader{config: config, log: log}
	var err error
	if l.dialing, l.serving, err = config.TLS(); err != nil {
		return err
	}
	folders, err := dataFolders(config.Data, "coordinator")
	if err != nil {
		return err
	}
	unlock, err := l.takeFolder(folders[0])
	if err != nil {
		return err
	}
	defer unlock()
	l.web, err = httpauth.Listen(httpauth.Options{Address: cmp.Or(config.HTTP, anyLocalPort), Token: l.token, TLS: l.serving, State: l.state, Log: log})
	if err != nil {
		return fault.New(fault.Refused, "cannot serve at --http: %w", err)
	}
	defer l.web.Close()
	l.site = web.NewSite(l.web, l.attempts)
	l.site.Handle("GET /metrics", metrics.Handler(l.gather))
	log.Info().Str("url", l.web.URL(l.web.Bound.String())).Msg("serving HTTP")
	log.Info().Msg("sign in to the web pages at " + l.site.SignInLink())

	if config.NATS == "" {
		err = l.runEmbedded(ctx, folders[0])
	} else {
		err = l.runExternal(ctx)
	}
	return unlessStopped(ctx, err)
}

// unlessStopped drops an error that only says that the daemon was asked to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// takeFolder finds the token, and locks the folder if that or the journal is kept in it.
func (l *leader) takeFolder(folder string) (unlock func(), err error) {
	own := filepath.Join(folder, tokenName)
	if named, _ := filepath.Abs(l.config.TokenFile); named != own {
		if l.token, err = l.config.Token(); err != nil {
			return nil, err
		}
	}
	if l.token != "" && l.config.NATS != "" {
		return func() {}, nil
	}
	if unlock, err = lockFolder(folder, "coordinator"); err != nil || l.token != "" {
		return unlock, err
	}
	if l.token, err = ownToken(own); err != nil {
		unlock()
		return nil, err
	}
	l.log.Info().Str("file", own).Msg("executors and clients need the token in this file")
	return unlock, nil
}

func (l *leader) state() string {
	if l.leading.Load() != nil {
		return "leading"
	}
	return "standby"
}

// attach lets the pages show the cluster, and gives the context in which to lead.
func (l *leader) attach(ctx context.Context, conn *bus.Conn) context.Context {
	self := client.New(conn, client.Options{Timeout: askPatience, Reattach: askPatience, HTTP: httpauth.NewClient(l.token, l.dialing)})
	l.site.Show(&client.Catalog{History: history.OnCluster(conn), Cluster: self})
	return node.WithDirectory(ctx, self.Directory())
}

// lead runs a coordinator until ctx ends or it stops by itself.
func (l *leader) lead(ctx context.Context, conn *bus.Conn, inCharge func() bool) error {
	c, err := coordinator.Start(ctx, coordinator.Options{
		Bus: conn, History: history.OnCluster(conn), Keep: l.config.Keep, Lasting: true,
		InCharge: inCharge, LostAfter: l.config.LostAfter, Log: l.log,
	})
	if err != nil {
		return err
	}
	l.leading.Store(c)
	l.log.Info().Msg("in charge of the cluster")
	select {
	case <-ctx.Done():
	case <-c.Stopped():
	}
	l.leading.Store(nil)
	return c.Close()
}

// runEmbedded needs no lease: the lock on the folder keeps out any other coordinator.
func (l *leader) runEmbedded(ctx context.Context, folder string) error {
	server, err := bus.Serve(folder, bus.ListenOptions{Address: cmp.Or(l.config.Listen, defaultListen), Token: l.token, TLS: l.serving}, l.log)
	if err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	defer server.Close()
	l.log.Info().Str("url", "nats://"+server.Address()).Bool("tls", l.serving != nil).Msg("serving NATS")
	conn, err := server.Connect(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A server in this process that stays silent has given up on its disk, and only a restart mends that.
	conn.Streams.RetryFor = time.Minute
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for server.StorageHealthy() && pause.For(ctx, retryWait) == nil {
		}
		stop(errStoreFailed)
	}()
	if err = conn.Streams.Provision(ctx, 0); err == nil {
		err = l.lead(l.attach(ctx, conn), conn, nil)
	}
	if cause := context.Cause(ctx); errors.Is(cause, errStoreFailed) || (err != nil && cause == nil && fault.From(err).Class != fault.Refused) {
		failure := fault.New(fault.Failed, "cannot keep the journal in %s: %w", folder, cmp.Or(cause, err))
		failure.Next = "see that the disk has room, and start the coordinator again; its jobs will resume"
		return failure
	}
	return err
}

var errStoreFailed = errors.New("NATS has stopped writing there")
