package settings

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/storage/node"
)

const (
	// coordinatorTimeout is how long a command waits for a coordinator after connecting to NATS. It is long enough
	// for a standby to take over.
	coordinatorTimeout = 15 * time.Second
	// defaultReattach is long enough for the coordinator's machine to restart.
	defaultReattach = 5 * time.Minute
)

// Endpoint combines a NATS URL with the TLS settings and credentials.
func (s *Settings) Endpoint(url, token string, log zerolog.Logger) (bus.Endpoint, error) {
	if s.Credentials != "" {
		if _, err := os.ReadFile(s.Credentials); err != nil {
			return bus.Endpoint{}, fault.New(fault.Refused, "cannot read --nats-creds: %w", err)
		}
	}
	clientTLS, _, err := s.TLS()
	return bus.Endpoint{URL: url, Token: token, Credentials: s.Credentials, TLS: clientTLS, Log: log}, err
}

func (s *Settings) clusterEndpoint() (bus.Endpoint, error) {
	token, tokenErr := s.Token()
	endpoint, err := s.Endpoint(s.Cluster, token, zerolog.Nop())
	return endpoint, cmp.Or(tokenErr, err)
}

// Open connects to the cluster and waits for its coordinator to answer. If no cluster is named, it opens the
// history of local runs. node:// paths work in the returned context.
func (s *Settings) Open(ctx context.Context) (_ context.Context, catalog *client.Catalog, disconnect func(), err error) {
	if err := s.Resolve(); err != nil {
		return nil, nil, nil, err
	}
	if s.Cluster == "" {
		folder := StateFolder(historyFolder)
		if folder == "" {
			return nil, nil, nil, fault.New(fault.Refused, "local runs are kept under $XDG_STATE_HOME or $HOME, and neither is set")
		}
		return ctx, &client.Catalog{History: history.InFolder(folder)}, func() {}, nil
	}
	endpoint, err := s.clusterEndpoint()
	if err != nil {
		return nil, nil, nil, err
	}
	conn, err := s.dial(ctx, endpoint)
	if err != nil {
		return nil, nil, nil, err
	}
	conn.Streams.RetryFor = coordinatorTimeout
	cluster := client.New(conn, client.Options{Timeout: coordinatorTimeout, Reattach: cmp.Or(s.Reattach, defaultReattach), HTTP: httpauth.NewClient(endpoint.Token, endpoint.TLS)})
	if err := cluster.Ping(ctx); err != nil {
		conn.Close()
		if fault.From(err).Class == fault.Unreachable {
			err = fault.New(fault.Unreachable, "NATS at %s is up, but %w", endpoint, err).WithNext("start one: sluice coordinator --nats " + endpoint.String())
		}
		return nil, nil, nil, err
	}
	return node.WithDirectory(ctx, cluster.Directory()), &client.Catalog{History: history.OnCluster(conn), Cluster: cluster}, conn.Close, nil
}

// AwaitRestart makes Open wait for a cluster that refuses connections, as it does while its coordinator restarts.
// Unless quiet is set, Open says on stderr that it is waiting.
func (s *Settings) AwaitRestart(stderr io.Writer, quiet bool) {
	s.onWaiting = func(endpoint bus.Endpoint) {
		if !quiet {
			fmt.Fprintf(stderr, "sluice: the cluster at %s does not answer; trying for %s\n", endpoint, s.restartTimeout())
		}
	}
}

func (s *Settings) restartTimeout() time.Duration {
	return min(coordinatorTimeout, cmp.Or(s.Reattach, defaultReattach))
}

func (s *Settings) dial(ctx context.Context, endpoint bus.Endpoint) (*bus.Conn, error) {
	if s.onWaiting == nil {
		return bus.Dial(endpoint)
	}
	return bus.DialWithin(ctx, endpoint, s.restartTimeout(), func(error) { s.onWaiting(endpoint) })
}

// NeedCluster returns an error if no cluster is named. The error reads "<what> needs a cluster".
func (s *Settings) NeedCluster(what string) error {
	if err := s.Resolve(); err != nil || s.Cluster != "" {
		return err
	}
	return fault.New(fault.Refused, "%s needs a cluster", what).
		WithNext("name one with --cluster URL or SLUICE_CLUSTER")
}

// WithNodes returns a context in which node:// paths work, if a cluster is named. It connects on first use, and
// stays connected until the process ends.
func (s *Settings) WithNodes(ctx context.Context) (context.Context, error) {
	if err := s.Resolve(); err != nil || s.Cluster == "" {
		return ctx, err
	}
	endpoint, err := s.clusterEndpoint()
	if err != nil {
		return ctx, err
	}
	open := sync.OnceValues(func() (*client.Catalog, error) {
		_, catalog, _, err := s.Open(ctx)
		return catalog, err
	})
	return node.WithDirectory(ctx, &node.Directory{HTTP: httpauth.NewClient(endpoint.Token, endpoint.TLS), List: func(ctx context.Context) ([]node.Executor, error) {
		catalog, err := open()
		if err != nil {
			return nil, err
		}
		return catalog.Cluster.Directory().List(ctx)
	}}), nil
}
