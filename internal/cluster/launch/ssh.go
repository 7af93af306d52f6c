package launch

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// sshOptions override whatever in the user's configuration would disturb a stream of bytes, or outlive the run.
var sshOptions = []string{
	"-T", "-x",
	"-o", "RemoteCommand=none",
	"-o", "ClearAllForwardings=yes",
	// Use a master connection that exists, but never become one: others would lose theirs when this one ends.
	"-o", "ControlMaster=no",
}

// needsUser matches what ssh says in batch mode, where it would otherwise have asked for a password, a passphrase or whether
// to trust a host.
var needsUser = regexp.MustCompile(`Permission denied \(|Host key verification failed`)

// By default sshd drops some of the connections that arrive while ten others are logging in, as they do at a jump host. A
// jump host that cannot go on gives the same message, but after a cause of its own.
var (
	dropped  = regexp.MustCompile(`_exchange_identification: `)
	hasCause = regexp.MustCompile(`failed|denied|ssh: `)
)

var comment = regexp.MustCompile(`(^|[\s,\x{feff}])#[^\r\n]*`)

const adviceForFile = `to use the hosts that a file lists, write --ssh "$(cat FILE)"`

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// SSH returns the hosts of a list that has commas or white space between its entries. An entry is whatever ssh takes as a
// destination, or [USER@]HOST:PORT. One that is repeated counts once. A # starts a comment, as in a file of hosts.
func SSH(list string) (hosts []Host, err error) {
	list = comment.ReplaceAllString(list, "")
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) }) {
		destination, err := sshDestination(entry)
		if err != nil && isFile(entry) {
			return nil, errors.New(adviceForFile)
		}
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(hosts, func(host Host) bool { return host.Name == entry }) {
			continue
		}
		hosts = append(hosts, sshHost(entry, destination))
	}
	if len(hosts) == 0 {
		return nil, errors.New("expected hosts with commas between, such as a,b,ann@c")
	}
	return hosts, nil
}

func sshHost(name string, destination []string) Host {
	command := func(options ...string) *exec.Cmd {
		// Every login shell, csh and fish included, understands "exec sh".
		cmd := exec.Command("ssh", slices.Concat(sshOptions, options, destination, []string{"exec sh"})...)
		endWithParent(cmd)
		return cmd
	}
	advice := "check that this works without asking anything: ssh " + strings.Replace(strings.Join(destination, " "), "-- ", "", 1) + " true"
	if isFile(name) {
		advice = adviceForFile + "; otherwise " + advice
	}
	return Host{
		Name: name,
		Command: func() *exec.Cmd {
			if os.Getenv("SSH_ASKPASS_REQUIRE") == "force" { // The user has a program that answers for them.
				return command()
			}
			return command("-o", "BatchMode=yes")
		},
		Retry: func(failure error) *exec.Cmd {
			if !needsUser.MatchString(failure.Error()) {
				return nil
			}
			return command()
		},
		IsBusy: func(failure error) bool {
			return dropped.MatchString(failure.Error()) && !hasCause.MatchString(failure.Error())
		},
		Reconnects: true,
		Advice:     advice,
	}
}

// sshDestination returns the arguments that name an entry's host. It allows few characters, because ssh puts the host and
// user into the shell commands of ProxyCommand and Match exec.
func sshDestination(entry string) ([]string, error) {
	address := strings.TrimPrefix(entry, "ssh://")
	at := strings.LastIndexByte(address, '@') + 1
	user, host, port := address[:at], address[at:], ""
	if named, namedPort, err := net.SplitHostPort(host); err == nil {
		host, port = named, namedPort
	} else if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		host = ip.String()
	}
	isOdd := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N) && !strings.ContainsRune("._-+@:%", r) }
	isNotDigit := func(r rune) bool { return r < '0' || r > '9' }
	if host == "" || user == "@" || strings.HasPrefix(user, "-") || strings.HasPrefix(host, "-") ||
		strings.ContainsFunc(user+host, isOdd) || strings.ContainsFunc(port, isNotDigit) {
		return nil, fmt.Errorf("%q is not HOST, USER@HOST or HOST:PORT; give the host a name in ~/.ssh/config for anything else", entry)
	}
	if port != "" {
		return []string{"-p", port, "--", user + host}, nil
	}
	return []string{"--", user + host}, nil
}
