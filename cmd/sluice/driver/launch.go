package driver

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sluice/cmd/sluice/local"
	"sluice/internal/cluster/launch"
	"sluice/internal/cluster/launch/slurm"
	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
)

// AddLaunchFlags adds the flags that make a run start executors on other machines.
func (d *Driver) AddLaunchFlags(flags *pflag.FlagSet) {
	flags.Func("ssh", "run on the `HOSTS`, such as a,b,ann@c, through your own ssh; they need neither Sluice nor shared files", func(list string) (err error) {
		d.Launch("--ssh")
		d.sshList += "\n" + list
		d.sshHosts, err = launch.SSH(d.sshList)
		return err
	})
	flags.BoolFunc("slurm", "run on all the nodes of the Slurm allocation that this command is in", func(text string) (err error) {
		d.onSlurm, err = strconv.ParseBool(text)
		if d.onSlurm {
			d.Launch("--slurm")
		}
		return err
	})
}

// addHosts makes the options of a local run launch the hosts that the flags name, if there are any.
func (s *Session) addHosts(ctx context.Context, options *local.Options, job *plan.Job) error {
	d := s.driver
	hosts := slices.Clone(d.sshHosts)
	switch {
	case d.onSlurm && len(hosts) > 0:
		return fault.New(fault.Refused, "--ssh and --slurm both say where to run; choose one")
	case d.onSlurm:
		nodes, err := slurm.Nodes(ctx)
		if err != nil {
			return err
		}
		s.allocation, hosts = &allocation{nodes: nodes}, d.slurmHosts(nodes)
	case len(hosts) == 0:
		return nil
	}
	for i := range hosts {
		hosts[i].Flags = append(hosts[i].Flags, d.HostFlags()...)
	}
	options.Launch = launch.Options{Hosts: hosts, Job: job}
	if _, err := os.Stat(options.Scratch); err != nil && d.HasFlag("scratch") { // The folder is one that only the hosts have.
		options.Scratch = ""
	}
	if isInForeground(s.stderr) {
		options.Launch.Terminal = s.stderr
	}
	if !d.Quiet {
		options.Launch.Notice = func(line string) { fmt.Fprintln(s.stderr, "sluice:", terminal.Escape(line)) }
	}
	return nil
}

// isInForeground reports whether stderr is a terminal, from which this process may also read.
func isInForeground(stderr io.Writer) bool {
	file, ok := stderr.(*os.File)
	if !ok {
		return false
	}
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
