package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"github.com/colinmarc/hdfs/v2"
	libconf "github.com/colinmarc/hdfs/v2/hadoopconf"
	kerberos "github.com/jcmturner/gokrb5/v8/client"
	kerberosconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/hadoopconf"
)

// Store implements storage.Store.
type Store struct {
	mu sync.Mutex
	// clients holds a connection for each host in a location.
	clients map[string]*client
}

// New returns a store that reads its configuration at first use.
func New() *Store { return &Store{clients: map[string]*client{}} }

var commandConfig atomic.Pointer[hadoopconf.Config]

// UseConfig makes every Store use a Hadoop command's properties, which include -conf and -D, instead of
// loading the site's files. Call it before the first use of HDFS.
func UseConfig(properties *hadoopconf.Config) { commandConfig.Store(properties) }

type client struct {
	*hdfs.Client
	// newFiles holds the configured umask, replication and block size.
	newFiles plan.FileSettings
	// byHostName is set if DataNodes are reached by name instead of by IP address.
	byHostName bool
	// host is the canonical name service or host:port.
	host string
	// defaults are the NameNode's settings for new files.
	defaults hdfs.ServerDefaults
}

func (s *Store) connect(location string) (*client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host := storage.Host(location)
	if client := s.clients[host]; client != nil {
		return client, nil
	}
	client := &client{host: host}
	options, err := client.configure(commandConfig.Load())
	if err != nil {
		return nil, fault.New(fault.Refused, "%s: %w", location, err)
	}
	client.Client, err = hdfs.NewClient(options)
	if err != nil {
		return nil, err
	}
	// Fetch the server's defaults before the client is shared, because the library caches them without a lock.
	client.defaults, err = client.ServerDefaults()
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	s.clients[host] = client
	return client, nil
}

// disconnect makes the next call reconnect, with the configuration and credentials read afresh.
func (s *Store) disconnect(location string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if client := s.clients[storage.Host(location)]; client != nil {
		delete(s.clients, storage.Host(location))
		go func() { _ = client.Close() }() // Close blocks until calls in flight end.
	}
}

// configure builds the library's options from properties or, if that is nil, from the site's files. The
// library's own XML loader is not used, because it ignores includes, final properties and ${references}.
func (c *client) configure(properties *hadoopconf.Config) (options hdfs.ClientOptions, err error) {
	if properties == nil {
		if properties, err = hadoopconf.Load(hadoopconf.Generic{}); err != nil {
			return options, fmt.Errorf("read Hadoop's configuration: %w", err)
		}
	}
	if c.newFiles, err = properties.FileSettings(); err != nil {
		return options, err
	}
	if c.host == "" {
		host, isHDFS := strings.CutPrefix(properties.DefaultRoot(), "hdfs://")
		if !isHDFS || host == "" {
			return options, errors.New("it names no NameNode; write hdfs://HOST:PORT/path, or set HADOOP_CONF_DIR to a configuration with fs.defaultFS")
		}
		c.host = host
	}
	conf := libconf.HadoopConf{}
	for _, name := range properties.Names() {
		conf[name] = strings.TrimSpace(properties.Get(name, ""))
	}
	options = hdfs.ClientOptionsFromConf(conf)
	c.byHostName = strings.EqualFold(conf["dfs.client.use.datanode.hostname"], "true")
	options.UseDatanodeHostname = c.byHostName
	options.NamenodeDialFunc, options.DatanodeDialFunc = remote.Dial, remote.Dial
	options.Addresses = conf.NamenodesForNameservice(c.host)
	if options.Addresses == nil {
		if _, _, err := net.SplitHostPort(c.host); err != nil {
			c.host += ":8020" // Hadoop's default.
		}
		options.Addresses = []string{c.host}
	}
	return options, identify(&options)
}

// identify sets the user's identity, by the same rules as Hadoop's own client.
func identify(options *hdfs.ClientOptions) (err error) {
	if file := os.Getenv("HADOOP_TOKEN_FILE_LOCATION"); file != "" {
		options.Token, err = hdfs.LoadDelegationTokenFile(file)
		return err
	}
	if options.KerberosClient != nil {
		if options.KerberosClient, err = kerberosClient(); err != nil {
			return fmt.Errorf("this HDFS wants Kerberos, so run kinit with a ticket cache that is a file: %w", err)
		}
		return nil
	}
	options.User = hadoopconf.User()
	return nil
}

func kerberosClient() (*kerberos.Client, error) {
	settings, err := kerberosconfig.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil {
		return nil, err
	}
	tickets, err := credentials.LoadCCache(cmp.Or(strings.TrimPrefix(os.Getenv("KRB5CCNAME"), "FILE:"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())))
	if err != nil {
		return nil, err
	}
	return kerberos.NewFromCCache(tickets, settings)
}

// call runs an operation on the NameNode, and retries it if there is no answer. Once a client has connected,
// the retries last about a minute, enough for a failover. Otherwise they last about two seconds.
func call[T any](ctx context.Context, s *Store, op, location string, operation func(c *client, path string) (T, error)) (none T, _ error) {
	const failoverRetries = 18
	type outcome struct {
		value     T
		err       error
		connected bool
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	retries := 0
	return backoff.Retry(ctx, func() (T, error) {
		done := make(chan outcome, 1)
		go func() { // The library takes no context.
			client, err := s.connect(location)
			o := outcome{err: err, connected: err == nil}
			if o.connected {
				o.value, o.err = operation(client, storage.Path(location))
			}
			done <- o
		}()
		select {
		case <-ctx.Done():
			return none, backoff.Permanent(ctx.Err())
		case o := <-done:
			err := translateError(op, location, o.err)
			transient, ok := errors.AsType[remote.TransientError](err)
			if !ok {
				return o.value, backoff.Permanent(err)
			}
			if retries == failoverRetries || !o.connected && retries >= remote.MaxRetries {
				s.disconnect(location)
				return none, backoff.Permanent(transient.Err)
			}
			retries++
			return none, err
		}
	}, backoff.WithBackOff(remote.NewBackOff()), backoff.WithMaxElapsedTime(0))
}

func (s *Store) do(ctx context.Context, op, location string, operation func(c *client, path string) error) error {
	_, err := call(ctx, s, op, location, func(c *client, path string) (struct{}, error) { return struct{}{}, operation(c, path) })
	return err
}

type javaException interface {
	error
	hdfs.Error
}

// translateError adds the location to an error, strips a Java exception's stack trace, and marks the errors
// that are worth a retry as transient.
func translateError(op, location string, err error) error {
	if _, classed := errors.AsType[*fault.Error](err); err == nil || classed || errors.Is(err, storage.ErrChanged) {
		return err
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if exception, ok := errors.AsType[javaException](err); ok {
		message, _, _ := strings.Cut(exception.Message(), "\n")
		var kind error
		switch exception.Exception()[strings.LastIndex(exception.Exception(), ".")+1:] {
		case "FileNotFoundException", "ParentNotDirectoryException", "InvalidPathException":
			kind = fs.ErrNotExist
		case "AccessControlException":
			kind = fs.ErrPermission
		case "RetriableException", "StandbyException":
			return remote.TransientError{Err: &fs.PathError{Op: op, Path: location, Err: errors.New(message)}}
		}
		return &fs.PathError{Op: op, Path: location, Err: storage.WithMessage(kind, message)}
	}
	for _, answer := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, syscall.ENOTDIR, errors.ErrUnsupported} {
		if errors.Is(err, answer) {
			return &fs.PathError{Op: op, Path: location, Err: err}
		}
	}
	unreachable := fault.New(fault.Failed, "%s: cannot reach the NameNode: %s", location, err.Error())
	unreachable.Next = "check its address; a name service must be in the configuration under HADOOP_CONF_DIR"
	return remote.TransientError{Err: unreachable}
}
