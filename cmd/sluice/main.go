// Sluice runs MapReduce jobs whose mappers and reducers are ordinary commands.
//
// Each command is one file here, which defines its flags and calls the packages below this folder.
// Only main exits: it prints the error that a command returns, and maps its class to an exit code.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"sluice/internal/storage/secreturl"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/settings"
	"sluice/internal/fault"
)

func main() {
	secreturl.KeyFile = settings.StateFolder("url.key")
	err := execute(interruptible(), rootFor(os.Args[0]))
	if status, ok := errors.AsType[exitStatus](err); ok {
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
		newLaunchedCommand(),
		newLogsCommand(),
		newManPageCommand(),
		newMetricsKeyCommand(),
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

// execute runs a command line. An error raised before the command starts is a usage error, with exit code 2.
func execute(ctx context.Context, root *cobra.Command) error {
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SilenceErrors, root.SilenceUsage = true, true
	// Cobra handles --help before it checks arguments, so check for a mistyped command here.
	var mistyped error
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if mistyped = unknownSubcommand(cmd); mistyped == nil {
			help(cmd, args)
		}
	})
	command, err := root.ExecuteContextC(ctx)
	if err = cmp.Or(err, mistyped); err == nil || started {
		return settings.AddClusterFlags(err, command.Flags())
	}
	return fault.New(fault.Refused, "%w", err).
		WithNext(command.CommandPath() + " --help")
}

// duplicateSignalWindow is how long a repeated signal still counts as the first. The timeout command signals
// its child and then the child's process group, so one request can arrive twice.
const duplicateSignalWindow = 500 * time.Millisecond

// interruptible returns a context that the first signal cancels, so that the command can clean up. A second signal
// exits at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup, SIGHUP is ignored, and must stay so.
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		first := time.Now()
		for next := range signals {
			// Slurm sends SIGTERM more than once at a time limit, and follows it with SIGKILL itself.
			isSlurms := next == syscall.SIGTERM && os.Getenv("SLURM_JOB_ID") != ""
			if time.Since(first) >= duplicateSignalWindow && !isSlurms {
				os.Exit(exitCode(fault.Killed))
			}
		}
	}()
	return ctx
}

// An exitStatus is the error of a command that has already printed its failure. main exits with that code.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const exitCodeHelp = `Exit codes:
    0  succeeded, or skipped by if_exists
    1  the job failed
    2  refused before running: bad job file or flags, missing input, output exists
    3  the cluster could not be reached, or refused the token
    4  another run is writing the same output
  130  killed or interrupted`

func exitCode(class fault.Class) int {
	return cmp.Or(map[fault.Class]int{fault.Refused: 2, fault.Unreachable: 3, fault.Locked: 4, fault.Killed: 130}[class], 1)
}
