package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"sluice/cmd/sluice/local"
	"sluice/cmd/sluice/settings"
	"sluice/executor"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/storage/node"
)

const (
	// workFolder is the executor's own subfolder of each data folder. The executor deletes files there, and must
	// not touch whatever else the data folder holds.
	workFolder = "sluice-executor"
	// nodesTimeout is how long an attempt that needs the list of nodes waits for a coordinator.
	nodesTimeout = 10 * time.Minute
	tokenPoll    = 100 * time.Millisecond
)

// Executor runs an executor until ctx ends or it has been drained.
func Executor(ctx context.Context, config *settings.Settings, log zerolog.Logger) (err error) {
	if err := config.NeedCluster("an executor"); err != nil {
		return err
	}
	options := executor.Options{Name: config.Name, Rack: config.Rack, Log: log}
	if options.Name == "" {
		if options.Name, err = os.Hostname(); err != nil {
			return err
		}
	}
	options.Resources = config.WithDefaults()
	local.TuneRuntime(options.Memory)
	folders, err := dataFolders(config.Data, "executor-"+options.Name)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		if own := filepath.Join(folder, workFolder); !slices.Contains(options.Dirs, own) {
			unlock, err := lockFolder(folder, "executor")
			if err != nil {
				return err
			}
			defer unlock()
			options.Dirs = append(options.Dirs, own)
		}
	}
	options.IdleExit, options.SharesFolders = config.IdleExit, len(config.Share) > 0
	options.SecretFiles = config.SecretFiles()
	options.LogDir = filepath.Join(options.Dirs[0], "logs")
	options.CacheDir, options.CacheSize = filepath.Join(options.Dirs[0], "cache"), config.CacheSize
	options.VirtualenvDir = filepath.Join(options.Dirs[0], "virtualenvs")
	return ignoreCancellation(ctx, serveExecutor(ctx, config, options))
}

func serveExecutor(ctx context.Context, config *settings.Settings, options executor.Options) error {
	share, err := node.NewServer(config.Share)
	if err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	defer func() { _ = share.Close() }()
	_, serverTLS, err := config.TLS()
	if err != nil {
		return err
	}
	if options.Token, err = awaitToken(ctx, config, options.Log); err != nil {
		return err
	}
	var state atomic.Value
	state.Store("connecting")
	server, err := httpauth.Listen(httpauth.Options{
		Address: cmp.Or(config.Listen, anyLocalPort), Token: options.Token, TLS: serverTLS, Log: options.Log,
		State: func() string { return state.Load().(string) },
	})
	if err != nil {
		return fault.New(fault.Refused, "cannot serve at --listen: %w", err)
	}
	defer server.Close()
	server.Private.Handle(node.ServerPath, share)
	var working atomic.Pointer[executor.Executor]
	server.HandleMetrics(metricsHandler(func(_ context.Context, s *scrape) error {
		var counts executor.Counts
		if e := working.Load(); e != nil {
			counts = e.Counts()
		}
		s.addExecutor(options.Slots, counts)
		return nil
	}))
	if err := join(ctx, config, server, &options); err != nil {
		return err
	}
	defer options.Bus.Close()

	worker, err := executor.Start(options)
	if err != nil {
		return err
	}
	server.Private.Handle("/", worker.Handler())
	working.Store(worker)
	state.Store("working")
	options.Log.Info().Str("name", options.Name).Int("slots", options.Slots).Str("address", options.Address).Msg("ready for work")
	select {
	case <-ctx.Done():
	case <-worker.Drained():
		options.Log.Info().Msg("drained")
	}
	return worker.Close()
}

// awaitToken reads the token, waiting for the coordinator to create the token file if necessary.
func awaitToken(ctx context.Context, config *settings.Settings, log zerolog.Logger) (string, error) {
	var logged sync.Once
	token, err := backoff.Retry(ctx, func() (string, error) {
		token, err := config.Token()
		if !errors.Is(err, fs.ErrNotExist) {
			return token, backoff.Permanent(err)
		}
		logged.Do(func() { log.Warn().Str("file", config.TokenFile).Msg("waiting for the token file to exist") })
		return "", err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(tokenPoll)), backoff.WithMaxElapsedTime(0))
	if err == nil && token == "" {
		return "", fault.New(fault.Unreachable, "an executor needs the cluster's token").WithNext(bus.TokenAdvice)
	}
	return token, err
}

// join connects to the cluster, waiting until it is up, and fills in the options that need the connection.
func join(ctx context.Context, config *settings.Settings, server *httpauth.Server, options *executor.Options) error {
	endpoint, err := config.Endpoint(config.Cluster, options.Token, options.Log)
	if err != nil {
		return err
	}
	conn, err := connect(ctx, endpoint, config.IdleExit)
	if err != nil {
		return err
	}
	route := conn.LocalIP()
	address, err := advertised(config.Advertise, config.Listen, server.Bound.Port, route)
	if err != nil {
		conn.Close()
		return err
	}
	if config.Advertise == "" && server.Bound.IP.IsLoopback() && !route.IsLoopback() {
		options.Log.Warn().Msg("other machines cannot copy map output from a loopback address; give --listen 0.0.0.0:PORT")
	}
	if err := checkCertificate(server.Options.TLS, address); err != nil {
		options.Log.Warn().Err(err).Msg("other machines cannot copy map output from this executor; give --advertise a host that --tls-cert lists")
	}
	options.Bus, options.Address, options.History = conn, server.DataURL(address), history.OnCluster(conn)
	options.HTTP = httpauth.NewClient(options.Token, endpoint.TLS)
	options.Nodes = client.New(conn, client.Options{Timeout: nodesTimeout, HTTP: options.HTTP}).Directory()
	return nil
}

// checkCertificate returns an error if the user's own certificate does not list the host of address.
func checkCertificate(own *tls.Config, address string) error {
	if own == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(address)
	return own.Certificates[0].Leaf.VerifyHostname(host)
}

// connect waits for the cluster to be up. With --idle-exit it gives up, so that an executor which cannot join does not
// hold its machine for ever.
func connect(ctx context.Context, endpoint bus.Endpoint, idleExit time.Duration) (*bus.Conn, error) {
	if idleExit == 0 {
		return bus.Await(ctx, endpoint)
	}
	return bus.DialWithin(ctx, endpoint, max(idleExit, executor.MinCoordinatorWait), func(err error) {
		endpoint.Log.Info().Err(err).Msg("waiting for the cluster until --idle-exit has passed")
	})
}

// advertised returns the HOST:PORT at which other machines reach this executor. The route argument is the local
// address of the executor's connection to NATS. It becomes the host if the executor listens on every interface.
func advertised(advertise, listen string, port int, route net.IP) (string, error) {
	host, _, _ := net.SplitHostPort(cmp.Or(listen, anyLocalPort))
	portText := strconv.Itoa(port)
	if named, namedPort, err := net.SplitHostPort(advertise); err == nil {
		host, portText = named, namedPort
	} else if advertise != "" {
		host = strings.Trim(advertise, "[]")
	}
	wildcard := host == "" || net.ParseIP(host).IsUnspecified()
	number, err := strconv.ParseUint(portText, 10, 16)
	switch {
	case advertise != "" && (wildcard || err != nil || number == 0 || strings.ContainsAny(host, "/@ ?#")):
		return "", fault.New(fault.Refused, "--advertise %s is no HOST or HOST:PORT that others can connect to", advertise)
	case wildcard && (route == nil || route.IsLoopback()):
		return "", fault.New(fault.Refused, "--listen %s is every address of this machine, and the way to the cluster does not show which one others reach", listen).
			WithNext("name it with --advertise HOST")
	case wildcard:
		host = route.String()
	}
	return net.JoinHostPort(host, portText), nil
}
