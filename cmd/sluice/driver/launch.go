package driver

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"sluice/cmd/sluice/local"
	"sluice/internal/cluster/launch"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
)

// AddLaunchFlags adds the flags that make a run start executors on other machines.
func (d *Driver) AddLaunchFlags(flags *pflag.FlagSet) {
	flags.Func("ssh", "run on the `HOSTS`, such as a,b,ann@c, through your own ssh; they need neither Sluice nor shared files", func(list string) (err error) {
		d.Launch("--ssh")
		d.sshList += "," + list
		d.sshHosts, err = launch.SSH(d.sshList)
		return err
	})
}

// addHosts makes the options of a local run launch the hosts that the flags name, if there are any.
func (d *Driver) addHosts(options *local.Options, job *plan.Job, stderr io.Writer) {
	if len(d.sshHosts) == 0 {
		return
	}
	options.Launch = launch.Options{Hosts: slices.Clone(d.sshHosts), Job: job}
	for i := range options.Launch.Hosts {
		options.Launch.Hosts[i].Flags = d.HostFlags()
	}
	if _, err := os.Stat(options.Scratch); err != nil && d.HasFlag("scratch") { // The folder is one that only the hosts have.
		options.Scratch = ""
	}
	if !d.Quiet {
		options.Launch.Notice = func(line string) { fmt.Fprintln(stderr, "sluice:", terminal.Escape(line)) }
	}
}
