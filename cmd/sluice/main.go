// Sluice runs MapReduce jobs whose mappers and reducers are ordinary commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/settings"
	"sluice/internal/fault"
)

func main() {
	err := execute(interruptible(), rootFor(os.Args[0]))
	if status, told := errors.AsType[exitStatus](err); told {
		os.Exit(int(status))
	}
	if err != nil {
		failure := fault.From(err)
		display.Failure(os.Stderr, failure)
		os.Exit(exitCode(failure.Class))
	}
}

func newRoot() *cobra.Command {
	root := asGroup(&cobra.Command{
		Use:   "sluice",
		Short: "MapReduce for mappers and reducers written in any language",
		Long:  "Sluice runs MapReduce jobs whose mappers and reducers are ordinary commands.\n\n" + exitCodeHelp,
		Example: `  sluice init wordcount
  sluice run wordcount/job.toml`,
		Version: version(),
	})
	root.SetVersionTemplate("sluice {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(
		newBackfillCommand(),
		newCacheCommand(),
		newCheckCommand(),
		newCompletionCommand(),
		newCoordinatorCommand(),
		newDrainCommand(),
		newExecutorCommand(),
		newFSCommand(),
		newHadoopClassCommand(),
		newInitCommand(),
		newJobsCommand(),
		newKillCommand(),
		newLogsCommand(),
		newManPageCommand(),
		newNodesCommand(),
		newPlanCommand(),
		newReplayCommand(),
		newRunCommand(),
		newScheduleCommand(),
		newStatusCommand(),
		newStreamingCommand(),
		newSubmitCommand(),
		newUICommand(),
		newVersionCommand(),
		newWaitCommand(),
	)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // It has just been added.
	help.Args, help.Example = knownTopic, "  sluice help run"
	addCompletions(root)
	return root
}

// execute runs a command line. An error from before its command starts is a misuse, and refused.
func execute(ctx context.Context, root *cobra.Command) error {
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SilenceErrors, root.SilenceUsage = true, true
	// Cobra answers --help before it looks at arguments, which may be a mistyped command.
	var mistyped error
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if mistyped = leftOver(cmd); mistyped == nil {
			help(cmd, args)
		}
	})
	command, err := root.ExecuteContextC(ctx)
	if err = cmp.Or(err, mistyped); err == nil || started {
		return settings.AddClusterFlags(err, command.Flags())
	}
	misuse := fault.New(fault.Refused, "%w", err)
	misuse.Next = command.CommandPath() + " --help"
	return misuse
}

// echoWindow is how long a repeated signal still counts as the first. The timeout command signals
// its child and then the child's process group, so one request can arrive twice.
const echoWindow = 500 * time.Millisecond

// interruptible returns a context that the first signal cancels, so that the command can clean
// up. A second signal ends the process at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		for first := time.Now(); time.Since(first) < echoWindow; {
			<-signals
		}
		os.Exit(exitCode(fault.Killed))
	}()
	return ctx
}
