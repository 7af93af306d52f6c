package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// sshUserID is the ID of "user", the account on an SSHHost. It is not root's.
const sshUserID = 4242

// SSH is the client's side of a cluster's SSH hosts. The ssh on the PATH of the cluster's processes is the system's, with
// a key and a configuration of the test's own.
type SSH struct {
	cluster *Cluster
	folder  string
	// stanzas go before the defaults in the configuration.
	stanzas string
}

// SSH sets up the client. It needs root, and OpenSSH's client and server.
func (c *Cluster) SSH() *SSH {
	s := &SSH{cluster: c, folder: c.t.TempDir()}
	client, err := exec.LookPath("ssh")
	c.check(err)
	c.Host("client").Must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.path("key"))
	c.check(os.Mkdir(s.path("bin"), 0o755))
	// ssh finds ~/.ssh through /etc/passwd, so setting HOME would not keep it from the real one.
	c.check(os.WriteFile(s.path("bin/ssh"), fmt.Appendf(nil, "#!/bin/sh\nexec '%s' -F '%s' \"$@\"\n", client, s.path("config")), 0o755))
	c.check(os.WriteFile(s.path("known_hosts"), []byte("* "+readText(s.path("key.pub"))), 0o644))
	c.Env = append(c.Env, "PATH="+s.path("bin")+":"+os.Getenv("PATH"))
	s.Configure("")
	return s
}

func (s *SSH) path(name string) string { return filepath.Join(s.folder, name) }

// Configure adds a stanza, such as "Host a\nPort 2222", to the client's configuration.
func (s *SSH) Configure(stanza string) {
	s.stanzas += stanza + "\n"
	defaults := fmt.Sprintf("Host *\nUser user\nIdentityFile %q\nUserKnownHostsFile %q\nGlobalKnownHostsFile none\nHostKeyAlias any\n", s.path("key"), s.path("known_hosts"))
	s.cluster.check(os.WriteFile(s.path("config"), []byte(s.stanzas+defaults), 0o644))
}

// An SSHHost is a Machine that runs sshd.
type SSHHost struct {
	*Machine
	// Shell is the user's login shell, and Password the user's entry for /etc/shadow. Both may be set before Start.
	Shell, Password string

	sshd *Process
}

// Host adds a machine that the client knows by its name. Its sshd is not yet started.
func (s *SSH) Host(name string, shared ...string) *SSHHost {
	h := &SSHHost{Machine: s.cluster.Machine(name, shared...), Shell: "/bin/sh", Password: "*"}
	s.Configure(fmt.Sprintf("Host %s\nHostName %s", name, h.IP))
	h.Write("/run/sshd/key", readText(s.path("key"))) // One key pair serves both the user and the hosts.
	h.Write("/run/sshd/authorized_keys", readText(s.path("key.pub")))
	s.cluster.check(os.Chmod(h.Path("/run/sshd/key"), 0o600))
	return h
}

// Start starts sshd, or starts it again after Kill, and waits until it listens. Each setting is a line of sshd_config,
// and overrides the defaults, under which no port may be forwarded.
func (h *SSHHost) Start(settings ...string) *SSHHost {
	c := h.cluster
	if h.sshd == nil {
		h.Replace("/etc/passwd", fmt.Sprintf("root:*:0:0::/root:/bin/sh\nsshd:*:4243:4243::/run/sshd:/bin/false\nuser:%s:%d:%[2]d::%s:%s\n", h.Password, sshUserID, MachineHome, h.Shell))
		h.Must("chown", fmt.Sprint(sshUserID), MachineHome)
		h.sshd = h.Command("sshd-"+h.Name, "/usr/sbin/sshd", "-D", "-e", "-f", "/run/sshd/config")
		h.sshd.quiet = true
	}
	h.sshd.Kill()
	h.Write("/run/sshd/config", strings.Join(slices.Concat(settings, []string{
		"HostKey /run/sshd/key", "AuthorizedKeysFile /run/sshd/authorized_keys", "StrictModes no", "PidFile none", "DisableForwarding yes",
		"SetEnv AWS_EC2_METADATA_DISABLED=true " + `"` + raceOptions + `"`, "",
	}), "\n"))
	const listening = "Server listening on 0.0.0.0"
	before := strings.Count(h.sshd.Stderr(), listening)
	h.sshd.Start()
	c.Await("sshd on "+h.Name, func() bool {
		if !h.sshd.Running() {
			c.t.Fatalf("sshd on %s ended: %s", h.Name, h.sshd.Stderr())
		}
		return strings.Count(h.sshd.Stderr(), listening) > before
	})
	return h
}

// Pause stops sshd with SIGSTOP, so that the host accepts connections but never answers. Resume undoes that.
func (h *SSHHost) Pause() { h.sshd.Pause() }

// Resume undoes Pause.
func (h *SSHHost) Resume() { h.sshd.Resume() }

// Leftovers returns the command line of each process on the host other than sshd's own.
func (h *SSHHost) Leftovers() (commands []string) {
	for _, command := range h.Processes() {
		if !strings.HasPrefix(command, "sshd") && !strings.HasPrefix(command, "/usr/sbin/sshd") {
			commands = append(commands, command)
		}
	}
	return commands
}
