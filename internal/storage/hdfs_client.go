package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strings"
	"sync"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
	libconf "github.com/colinmarc/hdfs/v2/hadoopconf"
	kerberos "github.com/jcmturner/gokrb5/v8/client"
	kerberosconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/hadoopconf"
)

// hdfsStore is HDFS, as hdfs://HOST:PORT/path, hdfs://SERVICE/path or, for fs.defaultFS, hdfs:///path.
type hdfsStore struct {
	mu sync.Mutex
	// clients are by the host of a location.
	clients map[string]*hdfsClient
	// properties, if set, stand in for the site's.
	properties *hadoopconf.Config
}

var theHDFS = &hdfsStore{}

type hdfsClient struct {
	*hdfs.Client
	// newFiles is what the configuration says of them.
	newFiles plan.FileSettings
	// byHostName says that DataNodes are reached by name, not by address.
	byHostName bool
	// host is that of the locations that Resolve gives.
	host string
	// defaults are the NameNode's.
	defaults hdfs.ServerDefaults
}

func pathOf(location string) string {
	_, path := splitRoot(location)
	return path
}

func (s *hdfsStore) connect(location string) (*hdfsClient, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host := hostOf(location)
	if client := s.clients[host]; client != nil {
		return client, nil
	}
	client := &hdfsClient{host: host}
	options, err := client.configure(s.properties)
	if err != nil {
		return nil, fault.New(fault.Refused, "%s: %w", location, err)
	}
	if client.Client, err = hdfs.NewClient(options); err == nil {
		// The library keeps these, but does not guard the first fetch against other goroutines.
		if client.defaults, err = client.ServerDefaults(); err != nil {
			_ = client.Close()
		}
	}
	if err != nil {
		return nil, err
	}
	if s.clients == nil {
		s.clients = map[string]*hdfsClient{}
	}
	s.clients[host] = client
	return client, nil
}

// forget makes the next call read the configuration and the credentials again.
func (s *hdfsStore) forget(location string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if client := s.clients[hostOf(location)]; client != nil {
		delete(s.clients, hostOf(location))
		go func() { _ = client.Close() }() // It waits for any call that is under way.
	}
}

// UseHadoopConfig has HDFS follow a Hadoop command's properties, which -conf and -D add to the
// site's. Call it before the first use of HDFS.
func UseHadoopConfig(properties *hadoopconf.Config) {
	theHDFS.mu.Lock()
	defer theHDFS.mu.Unlock()
	theHDFS.properties = properties
}

// configure reads the site's files, unless it is given properties.
func (c *hdfsClient) configure(properties *hadoopconf.Config) (options hdfs.ClientOptions, err error) {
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
	options.NamenodeDialFunc, options.DatanodeDialFunc = dial, dial
	if options.Addresses = conf.NamenodesForNameservice(c.host); options.Addresses == nil {
		if _, _, err := net.SplitHostPort(c.host); err != nil {
			c.host += ":8020" // Hadoop's default.
		}
		options.Addresses = []string{c.host}
	}
	return options, identify(&options)
}

// identify says who the user is, by the rules of Hadoop's own client.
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
	if options.User = os.Getenv("HADOOP_USER_NAME"); options.User != "" {
		return nil
	}
	current, err := user.Current()
	if err != nil {
		return fmt.Errorf("set HADOOP_USER_NAME: %w", err)
	}
	options.User = current.Username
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

// callHDFS makes calls to the NameNode, and again if they get no answer: for a moment at first, and
// for long enough to see a failover through once it has answered.
func callHDFS[T any](ctx context.Context, s *hdfsStore, op, location string, call func(c *hdfsClient, path string) (T, error)) (none T, _ error) {
	const failoverTries = 18
	type outcome struct {
		value     T
		err       error
		connected bool
	}
	for try := 1; ctx.Err() == nil; try++ {
		done := make(chan outcome, 1)
		go func() { // The library takes no context.
			var o outcome
			client, err := s.connect(location)
			if o.err, o.connected = err, err == nil; o.connected {
				o.value, o.err = call(client, pathOf(location))
			}
			done <- o
		}()
		select {
		case <-ctx.Done():
		case o := <-done:
			err := explainHDFS(op, location, o.err)
			broken, unanswered := errors.AsType[brokenError](err)
			if !unanswered {
				return o.value, err
			}
			if try > failoverTries || !o.connected && try > maxBreaks {
				s.forget(location)
				return none, broken.error
			}
			_ = backOff(ctx, try) // The loop ends with the context.
		}
	}
	return none, ctx.Err()
}

func (s *hdfsStore) do(ctx context.Context, op, location string, call func(c *hdfsClient, path string) error) error {
	_, err := callHDFS(ctx, s, op, location, func(c *hdfsClient, path string) (struct{}, error) { return struct{}{}, call(c, path) })
	return err
}

type javaException interface {
	error
	hdfs.Error
}

// explainHDFS names the location, and gives a Java exception's message without its stack.
func explainHDFS(op, location string, err error) error {
	if _, classed := errors.AsType[*fault.Error](err); err == nil || classed || errors.Is(err, ErrChanged) {
		return err
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if remote, ok := errors.AsType[javaException](err); ok {
		message, _, _ := strings.Cut(remote.Message(), "\n")
		var kind error
		switch remote.Exception()[strings.LastIndex(remote.Exception(), ".")+1:] {
		case "FileNotFoundException", "ParentNotDirectoryException", "InvalidPathException":
			kind = fs.ErrNotExist
		case "AccessControlException":
			kind = fs.ErrPermission
		case "RetriableException", "StandbyException":
			return brokenError{&fs.PathError{Op: op, Path: location, Err: errors.New(message)}}
		}
		return &fs.PathError{Op: op, Path: location, Err: kindedError{message, kind}}
	}
	for _, answer := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, syscall.ENOTDIR, errors.ErrUnsupported} {
		if errors.Is(err, answer) {
			return &fs.PathError{Op: op, Path: location, Err: err}
		}
	}
	unreachable := fault.New(fault.Failed, "%s: cannot reach the NameNode: %s", location, err.Error())
	unreachable.Next = "check its address; a name service must be in the configuration under HADOOP_CONF_DIR"
	return brokenError{unreachable}
}
