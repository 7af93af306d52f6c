package testbed

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// A Host is an address, and in a separated cluster a network namespace.
type Host struct {
	IP string

	cluster *Cluster
	holder  int // The process that keeps the namespace alive, or 0 on loopback.
	// isMachine is set if the holder also has mount and UTS namespaces of its own.
	isMachine bool
}

// lastHost numbers the hosts. It starts at random, to keep apart test binaries that run at once.
var lastHost atomic.Uint32

func init() { lastHost.Store(rand.Uint32()) }

// NewSeparated returns a cluster whose hosts are network namespaces, joined by a bridge in a
// namespace of its own. It needs MainIsolated and iproute2.
func NewSeparated(t testing.TB) *Cluster {
	c := New(t)
	c.needIsolation()
	c.subnet = "10.0"
	c.bridge = &Host{cluster: c, holder: c.newNamespaces(0)}
	c.bridge.ip("link add name bridge0 up type bridge")
	return c
}

func (c *Cluster) needIsolation() {
	if os.Getenv(isolatedVariable) == "" {
		c.t.Fatal("TestMain must call testbed.MainIsolated")
	}
}

// Host returns the host of the daemon with the given name. Clients are on the one called "client".
func (c *Cluster) Host(name string) *Host {
	if host := c.hosts[name]; host != nil {
		return host
	}
	return c.newHost(name, 0)
}

func (c *Cluster) newHost(name string, namespaces uintptr) *Host {
	number := lastHost.Add(1) % (256 * 254)
	host := &Host{cluster: c, IP: fmt.Sprintf("%s.%d.%d", c.subnet, number/254, 1+number%254)}
	c.hosts[name] = host
	if c.bridge != nil {
		host.holder, host.isMachine = c.newNamespaces(namespaces), namespaces != 0
		c.writeHostsFile()
		port := fmt.Sprint("port", len(c.hosts))
		c.bridge.ip(fmt.Sprintf("link add name %s up master bridge0 type veth peer name eth0 netns %d", port, host.holder))
		host.ip("link set lo up", "address add "+host.IP+"/16 dev eth0", "link set eth0 up")
	}
	return host
}

// newNamespaces starts a process that keeps a network namespace alive, with any others that the clone flags name.
func (c *Cluster) newNamespaces(flags uintptr) int {
	holder := exec.Command("sleep", "infinity")
	// Go makes the mounts of an unshared mount namespace private.
	holder.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | flags, Pdeathsig: syscall.SIGKILL}
	c.check(holder.Start())
	c.holders = append(c.holders, holder)
	return holder.Process.Pid
}

func (h *Host) at(port int) string { return fmt.Sprintf("%s:%d", h.IP, port) }

// enter wraps a command line so that it runs in this host's namespaces.
func (h *Host) enter(argv ...string) []string {
	if h.holder == 0 {
		return argv
	}
	enter := []string{"nsenter", "--net", "--target", strconv.Itoa(h.holder)}
	if h.isMachine {
		enter = append(enter, "--mount", "--uts")
	}
	return append(enter, argv...)
}

func (h *Host) ip(commands ...string) {
	if h.holder == 0 {
		h.cluster.t.Fatal("only a cluster from NewSeparated has a network to change")
	}
	argv := h.enter("ip", "-batch", "-")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if messages, err := cmd.CombinedOutput(); err != nil {
		h.cluster.t.Fatalf("ip %q: %v\n%s", commands, err, messages)
	}
}

// A Cut is a one-way network partition: it silently drops the packets that one host sends to some others.
type Cut struct{ from *Host }

// Cut starts dropping. A host can have one Cut at a time.
func (h *Host) Cut(to ...*Host) Cut {
	// The packets are routed to an unconnected interface, which counts them. ARP and IPv6 are off, so it counts nothing else.
	commands := []string{"link add name void type veth peer name nowhere", "link set void addrgenmode none arp off", "link set void up"}
	for _, other := range to {
		commands = append(commands, "route add "+other.IP+" dev void src "+h.IP)
	}
	h.ip(commands...)
	return Cut{h}
}

// Dropped counts the packets that have been lost.
func (c Cut) Dropped() int {
	const sentAndDropped = 11
	_, figures, _ := strings.Cut(readText(fmt.Sprintf("/proc/%d/net/dev", c.from.holder)), "void:")
	dropped, err := strconv.Atoi(strings.Fields(figures)[sentAndDropped])
	c.from.cluster.check(err)
	return dropped
}

// Heal ends the Cut.
func (c Cut) Heal() { c.from.ip("link delete void") }

// SmallDisk mounts an empty file system of the given size on a folder. It needs MainIsolated.
func (c *Cluster) SmallDisk(folder string, bytes int) {
	c.needIsolation()
	c.check(os.MkdirAll(folder, 0o755))
	c.check(syscall.Mount("tmpfs", folder, "tmpfs", 0, fmt.Sprint("size=", bytes)))
	c.disks = append(c.disks, folder)
}
