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
	"sluice/coordinator/journal"
	"sluice/coordinator/web"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/cluster/tokentls"
	"sluice/internal/fault"
	"sluice/internal/protocol"
	"sluice/internal/storage/node"
)

const (
	defaultListen = "127.0.0.1:4222"
	anyLocalPort  = "127.0.0.1:0"
	// defaultLease is short enough to expire while NATS elects a leader. The coordinator then steps down, and it
	// or a standby resumes from the journal. That is cheaper than making every failover slow.
	defaultLease = 6 * time.Second
	retryWait    = time.Second
	// requestTimeout is how long this daemon's own requests wait for the leading coordinator.
	requestTimeout = 12 * time.Second
)

// A coordinatorDaemon is a coordinator process, which is either the leader or a standby.
type coordinatorDaemon struct {
	config               *settings.Settings
	log                  zerolog.Logger
	token                string
	clientTLS, serverTLS *tls.Config
	web                  *httpauth.Server
	site                 *web.Site
	// leading is nil while it is a standby.
	leading atomic.Pointer[coordinator.Coordinator]
}

// Coordinator runs a coordinator until ctx ends. The next coordinator resumes its jobs.
func Coordinator(ctx context.Context, config *settings.Settings, log zerolog.Logger) error {
	if config.NATS != "" && config.Listen != "" {
		return fault.New(fault.Refused, "--listen starts NATS here and --nats uses your own; choose one")
	} else if len(config.Data) > 1 {
		return fault.New(fault.Refused, "a coordinator takes one --data folder")
	}
	d := &coordinatorDaemon{config: config, log: log}
	var err error
	if d.clientTLS, d.serverTLS, err = config.TLS(); err != nil {
		return err
	}
	folders, err := dataFolders(config.Data, "coordinator")
	if err != nil {
		return err
	}
	unlock, err := d.openDataFolder(folders[0])
	if err != nil {
		return err
	}
	defer unlock()
	if len(d.token) < tokentls.StrongLength {
		log.Warn().Msg("the token is short: whoever can connect to a daemon can try guesses at it offline; make one with `openssl rand -hex 32`")
	}
	d.web, err = httpauth.Listen(httpauth.Options{Address: cmp.Or(config.HTTP, anyLocalPort), Token: d.token, TLS: d.serverTLS, State: d.state, Log: log})
	if err != nil {
		return fault.New(fault.Refused, "cannot serve at --http: %w", err)
	}
	defer d.web.Close()
	d.site = web.NewSite(d.web, d.attempts, nil)
	d.site.Handle("GET /metrics", web.Viewer, metricsHandler(d.collectMetrics))
	log.Info().Str("url", d.web.URL(d.web.Bound.String())).Msg("serving HTTP")
	log.Info().Msg("sign in to the web pages at " + d.site.SignInLink())

	if config.NATS == "" {
		err = d.runEmbedded(ctx, folders[0])
	} else {
		err = d.runExternal(ctx)
	}
	return ignoreCancellation(ctx, err)
}

// ignoreCancellation returns nil if err only reports that ctx was cancelled.
func ignoreCancellation(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// openDataFolder loads the token. It locks the folder if the token or the journal is kept there.
func (d *coordinatorDaemon) openDataFolder(folder string) (unlock func(), err error) {
	own := filepath.Join(folder, tokenName)
	if named, _ := filepath.Abs(d.config.TokenFile); named != own {
		if d.token, err = d.config.Token(); err != nil {
			return nil, err
		}
	}
	if d.token != "" && d.config.NATS != "" {
		return func() {}, nil
	}
	if unlock, err = lockFolder(folder, "coordinator"); err != nil || d.token != "" {
		return unlock, err
	}
	if d.token, err = loadOrCreateToken(own); err != nil {
		unlock()
		return nil, err
	}
	d.log.Info().Str("file", own).Msg("executors and clients need the token in this file")
	return unlock, nil
}

func (d *coordinatorDaemon) state() string {
	if d.leading.Load() != nil {
		return "leading"
	}
	return "standby"
}

// collectMetrics leaves the cluster's metrics to the leader, so that sums over coordinators count them once.
func (d *coordinatorDaemon) collectMetrics(ctx context.Context, s *scrape) error {
	leading := d.leading.Load() != nil
	s.add(gauge, "sluice_coordinator_leading", "1 if this coordinator is in charge, 0 for a standby.", oneIf(leading))
	if !leading {
		return nil
	}
	return s.addCluster(ctx, d.site)
}

func (d *coordinatorDaemon) attempts(ctx context.Context, jobID string) []protocol.Attempt {
	if c := d.leading.Load(); c != nil {
		return c.Attempts(ctx, jobID)
	}
	return nil
}

// attach connects the web pages to the cluster, and returns a context in which node:// paths work.
func (d *coordinatorDaemon) attach(ctx context.Context, conn *bus.Conn) context.Context {
	self := client.New(conn, client.Options{Timeout: requestTimeout, Reattach: requestTimeout, HTTP: httpauth.NewClient(d.token, d.clientTLS)})
	d.site.SetCatalog(&client.Catalog{History: history.OnCluster(conn), Cluster: self})
	return node.WithDirectory(ctx, self.Directory())
}

// lead runs a coordinator until ctx ends or it stops by itself.
func (d *coordinatorDaemon) lead(ctx context.Context, conn *bus.Conn, inCharge func() bool) error {
	durable := journal.New(conn)
	c, err := coordinator.Start(ctx, coordinator.Options{
		Bus: conn, Journal: durable, History: coordinator.ClusterHistory{Store: history.OnCluster(conn), Keep: d.config.Keep, Journal: durable},
		InCharge: inCharge, LostAfter: d.config.LostAfter, Pools: d.config.Pools, PreemptAfter: d.config.PreemptAfter, Log: d.log,
	})
	if err != nil {
		return err
	}
	d.leading.Store(c)
	d.log.Info().Msg("in charge of the cluster")
	select {
	case <-ctx.Done():
	case <-c.Stopped():
	}
	d.leading.Store(nil)
	return c.Close()
}

// runEmbedded leads with a NATS server in this process. It needs no lease, because the lock on the data folder
// excludes other coordinators.
func (d *coordinatorDaemon) runEmbedded(ctx context.Context, folder string) error {
	server, err := bus.Serve(folder, bus.ListenOptions{Address: cmp.Or(d.config.Listen, defaultListen), Token: d.token, TLS: d.serverTLS}, d.log)
	if err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	defer server.Close()
	d.log.Info().Str("url", "nats://"+server.Address()).Msg("serving NATS")
	conn, err := server.Connect(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	// An embedded server that does not answer for this long has a failed disk, and needs a restart.
	conn.Streams.RetryFor = time.Minute
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for tick := time.Tick(retryWait); ctx.Err() == nil && server.StorageHealthy(); {
			<-tick
		}
		stop(errStoreFailed)
	}()
	if err = conn.Streams.Provision(ctx, 0); err == nil {
		err = d.lead(d.attach(ctx, conn), conn, nil)
	}
	if cause := context.Cause(ctx); errors.Is(cause, errStoreFailed) || (err != nil && cause == nil && fault.From(err).Class != fault.Refused) {
		return fault.New(fault.Failed, "cannot keep the journal in %s: %w", folder, cmp.Or(cause, err)).
			WithNext("see that the disk has room, and start the coordinator again; its jobs will resume")
	}
	return err
}

var errStoreFailed = errors.New("NATS has stopped writing there")
