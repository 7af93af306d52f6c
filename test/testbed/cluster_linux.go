package testbed

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/internal/protocol"
)

const (
	// Token is every test cluster's secret.
	Token = "the-secret-of-every-cluster-in-the-testbed"
	// Patience is how long anything may take before it counts as hung.
	Patience = 3 * time.Minute

	// Each host has an address of its own, so all can use the same ports, and keep them over a restart.
	natsPort, routePort, httpPort = 14222, 16222, 18080
)

// A Cluster is the processes of one test. Use it from the test's own goroutine.
type Cluster struct {
	// Dir is the working folder of every process.
	Dir string
	// URL is what executors and clients get as SLUICE_CLUSTER. Coordinator and NATS set it.
	URL string
	// Env is added to the environment of the processes that start from now on.
	Env []string

	t         testing.TB
	logs      string
	subnet    string
	bridge    *Host // Nil on loopback.
	external  bool  // Whether coordinators use the servers that NATS made.
	hosts     map[string]*Host
	processes []*Process
	disks     []string
	machines  []*Machine
	holders   []*exec.Cmd // The processes that keep namespaces alive.
}

// New returns a cluster on loopback, with no processes yet. Under go test -short it skips the test.
func New(t testing.TB) *Cluster {
	if testing.Short() {
		t.Skip("real daemons are slow")
	}
	c := &Cluster{t: t, logs: t.ArtifactDir(), hosts: map[string]*Host{}}
	c.subnet = fmt.Sprintf("127.%d", 1+rand.IntN(254))
	dir, err := filepath.EvalSymlinks(t.TempDir())
	c.check(err)
	c.Dir = dir
	t.Cleanup(c.close)
	return c
}

func (c *Cluster) check(err error) {
	if err != nil {
		c.t.Helper()
		c.t.Fatal(err)
	}
}

// Path gives the absolute path of something in Dir.
func (c *Cluster) Path(names ...string) string {
	return filepath.Join(c.Dir, filepath.Join(names...))
}

// Write makes a file in Dir, and the folders above it.
func (c *Cluster) Write(name, text string) {
	c.check(os.MkdirAll(filepath.Dir(c.Path(name)), 0o755))
	c.check(os.WriteFile(c.Path(name), []byte(text), 0o644))
}

// Data is the data folder of the daemon with the given name.
func (c *Cluster) Data(name string) string { return c.Path("data", name) }

// Coordinator returns a coordinator, not yet started. It embeds NATS unless NATS was called first.
func (c *Cluster) Coordinator(name string, flags ...string) *Process {
	host := c.Host(name)
	args := []string{"coordinator", "--data", c.Data(name), "--http", host.at(httpPort)}
	if c.external {
		args = append(args, "--nats", c.URL)
	} else {
		args, c.URL = append(args, "--listen", host.at(natsPort)), "nats://"+host.at(natsPort)
	}
	return c.sluice(name, host, append(args, flags...))
}

// Executor returns an executor, not yet started.
func (c *Cluster) Executor(name string, flags ...string) *Process {
	host := c.Host(name)
	args := []string{"executor", "--name", name, "--data", c.Data(name), "--listen", host.at(0)}
	return c.sluice(name, host, append(args, flags...))
}

// Client returns any other sluice command, not yet started.
func (c *Cluster) Client(args ...string) *Process {
	return c.sluice(fmt.Sprintf("%s-%d", args[0], len(c.processes)), c.Host("client"), args)
}

func (c *Cluster) sluice(name string, host *Host, args []string) *Process {
	return c.process(name, host, append([]string{c.Binary()}, args...))
}

// NATS returns the servers of a JetStream cluster, not yet started, for later coordinators to use.
func (c *Cluster) NATS(count int) (servers []*Process) {
	path, err := natsServer()
	c.check(err)
	var names, urls, routes []string
	for i := range count {
		name := fmt.Sprint("nats-", i)
		names = append(names, name)
		urls, routes = append(urls, "nats://"+c.Host(name).at(natsPort)), append(routes, `"nats://`+c.Host(name).at(routePort)+`"`)
	}
	for _, name := range names {
		host, config := c.Host(name), name+".conf"
		settings := fmt.Sprintf("server_name: %q\nlisten: %q\nauthorization { token: %q }\njetstream { store_dir: %q, sync_interval: always }\n",
			name, host.at(natsPort), Token, c.Data(name))
		if count > 1 {
			settings += fmt.Sprintf("cluster { name: testbed, listen: %q, routes: [%s] }\n", host.at(routePort), strings.Join(routes, ", "))
		}
		c.Write(config, settings)
		servers = append(servers, c.process(name, host, []string{path, "-c", config}))
	}
	c.URL, c.external = strings.Join(urls, ","), true
	return servers
}

// Must runs a sluice command to its end, and returns its stdout. The test fails if the command does.
func (c *Cluster) Must(args ...string) string {
	c.t.Helper()
	client := c.Client(args...).Start()
	if code := client.Wait(); code != 0 {
		c.t.Fatalf("sluice %s: exit code %d\n%s", strings.Join(args, " "), code, client.Stderr())
	}
	client.quiet = true
	return client.Stdout()
}

// Ask runs a sluice command with --json, decodes its output into answer, and reports whether that worked.
func (c *Cluster) Ask(answer any, args ...string) bool {
	c.t.Helper()
	client := c.Client(append(slices.Clone(args), "--json")...).Start()
	client.quiet = true
	client.Wait()
	return json.Unmarshal([]byte(client.Stdout()), answer) == nil
}

// Nodes gives each executor's state, or nothing if no coordinator answers.
func (c *Cluster) Nodes() map[string]protocol.NodeState {
	var nodes []struct {
		Name  string
		State protocol.NodeState
	}
	c.Ask(&nodes, "nodes")
	states := map[string]protocol.NodeState{}
	for _, node := range nodes {
		states[node.Name] = node.State
	}
	return states
}

// AwaitNode waits until the coordinator gives an executor one of the states.
func (c *Cluster) AwaitNode(name string, states ...protocol.NodeState) {
	c.t.Helper()
	c.Await(fmt.Sprint(name, " to be ", states), func() bool { return slices.Contains(states, c.Nodes()[name]) })
}

// Await waits for a condition. The polling interval grows with the time waited and with the condition's cost.
func (c *Cluster) Await(what string, condition func() bool) {
	c.t.Helper()
	for began := time.Now(); ; {
		asked := time.Now()
		if condition() {
			return
		}
		if time.Since(began) > Patience {
			c.t.Fatalf("hung: waited %s for %s", Patience, what)
		}
		time.Sleep(min(time.Millisecond+time.Since(began)/16+4*time.Since(asked), time.Second))
	}
}

func (c *Cluster) close() {
	if c.t.Failed() {
		c.printLogs()
	}
	var descendants []identity
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
		if _, race, found := strings.Cut(p.Stderr(), "WARNING: DATA RACE"); found {
			c.t.Errorf("%s has a data race:%s", p.Name, race)
		}
		descendants = append(descendants, p.descendants...)
	}
	for _, machine := range c.machines {
		machine.Kill()
	}
	c.checkGone(descendants)
	for _, holder := range c.holders {
		c.check(holder.Process.Kill())
		_ = holder.Wait() // It was killed.
	}
	for _, disk := range c.disks {
		c.check(syscall.Unmount(disk, syscall.MNT_DETACH))
	}
}

func (c *Cluster) printLogs() {
	const keptLines = 25
	for _, p := range c.processes {
		if lines := slices.Collect(strings.Lines(p.Stderr())); !p.quiet && len(lines) > 0 {
			c.t.Logf("%s:\n%s", p.Name, strings.Join(lines[max(len(lines)-keptLines, 0):], ""))
		}
	}
}
