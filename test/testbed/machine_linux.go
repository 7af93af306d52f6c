package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// MachineHome is the home folder of the user on a Machine.
const MachineHome = "/home/user"

// A Machine is a Host with a host name and files of its own. It sees the test's programs and libraries, but its /tmp,
// /var/tmp, /home and /run start empty, so it sees neither the cluster's Dir nor the sluice binary. Its /etc/hosts
// names every Host and Machine of the cluster.
type Machine struct {
	*Host
	Name string

	// root holds the folders that are mounted on the machine.
	root string
}

// Machine adds a machine to a cluster from NewSeparated. Each of the shared folders is visible on it at the same path,
// as on a network file system. When the test ends, the machine's processes are killed.
func (c *Cluster) Machine(name string, shared ...string) *Machine {
	m := &Machine{Host: c.newHost(name, syscall.CLONE_NEWNS|syscall.CLONE_NEWUTS), Name: name, root: filepath.Join(filepath.Dir(c.Dir), "machine-"+name)}
	c.machines = append(c.machines, m)

	private := []string{"/home", "/run", "/var/tmp", "/tmp"}
	within := func(path string) bool {
		return slices.ContainsFunc(private, func(folder string) bool { return strings.HasPrefix(path, folder+"/") })
	}
	if !within(c.Dir) {
		private = append(private, filepath.Dir(c.Dir))
	}
	for _, folder := range slices.Concat(private, shared, []string{MachineHome, "/etc"}) {
		c.check(os.MkdirAll(m.Path(folder), 0o755))
	}
	for _, folder := range []string{"/tmp", "/var/tmp"} {
		c.check(os.Chmod(m.Path(folder), os.ModeSticky|0o777))
	}
	// The folders are assembled under /mnt, because mounting them hides root itself.
	m.Must("sh", "-ec", `echo "$1" >/proc/sys/kernel/hostname; mount --bind "$2" /etc/hosts; mount --bind "$3" /mnt`, "sh", name, c.hostsFile(), m.root)
	for _, folder := range shared {
		m.Must("mount", "--bind", folder, "/mnt"+folder)
	}
	for _, folder := range private {
		m.Must("mount", "--no-mtab", "--rbind", "/mnt"+folder, folder)
	}
	return m
}

// hostsFile is the /etc/hosts of every Machine.
func (c *Cluster) hostsFile() string { return filepath.Join(c.logs, "hosts") }

// writeHostsFile rewrites the file in place, since it is mounted.
func (c *Cluster) writeHostsFile() {
	text := "127.0.0.1 localhost\n"
	for name, host := range c.hosts {
		text += host.IP + " " + name + "\n"
	}
	c.check(os.WriteFile(c.hostsFile(), []byte(text), 0o644))
}

// Path returns where the test finds a path in one of the machine's own folders.
func (m *Machine) Path(names ...string) string {
	return filepath.Join(m.root, filepath.Join(names...))
}

// Write makes a file in one of the machine's own folders, and the folders above it.
func (m *Machine) Write(path, text string) {
	m.cluster.check(os.MkdirAll(filepath.Dir(m.Path(path)), 0o755))
	m.cluster.check(os.WriteFile(m.Path(path), []byte(text), 0o644))
}

// Replace makes the machine see other text in an existing file that it has in common with the test, such as /etc/passwd.
func (m *Machine) Replace(path, text string) {
	m.Write(path, text)
	m.Must("mount", "--bind", "/mnt"+path, path)
}

// Must runs a command on the host to its end, and returns its stdout. The test fails if the command does.
func (h *Host) Must(argv ...string) string {
	stdout, err := output(h.enter(argv...)...)
	if err != nil {
		h.cluster.t.Helper()
		h.cluster.t.Fatal(err)
	}
	return stdout
}

// Command returns any program on the host, not yet started. On a Machine it starts in the root folder.
func (h *Host) Command(name string, argv ...string) *Process {
	return h.cluster.process(name, h, argv)
}

// Binary returns the path of the sluice binary under test.
func (c *Cluster) Binary() string {
	path, err := binary()
	c.check(err)
	return path
}

// Processes returns the command line of each process on the machine, by process ID.
func (m *Machine) Processes() map[int]string {
	namespaceOf := func(id int) string {
		link, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/uts", id)) // A process that has ended has none.
		return link
	}
	entries, err := os.ReadDir("/proc")
	m.cluster.check(err)
	found, own := map[int]string{}, namespaceOf(m.holder)
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err == nil && id != m.holder && own != "" && namespaceOf(id) == own {
			found[id] = strings.TrimSpace(strings.ReplaceAll(readText(fmt.Sprintf("/proc/%d/cmdline", id)), "\x00", " "))
		}
	}
	return found
}

// Kill ends every process on the machine with SIGKILL. Its files and its network stay.
func (m *Machine) Kill() {
	m.cluster.Await("the processes on "+m.Name+" to end", func() bool {
		left := m.Processes()
		// Stop them all first, so that none sees another die and cleans up.
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for id := range left {
				_ = syscall.Kill(id, signal) // It may just have ended.
			}
		}
		return len(left) == 0
	})
}
