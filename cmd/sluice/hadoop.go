package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/fault"
)

// hadoopVersion is the Hadoop release that Sluice imitates. Client libraries choose their options by it.
const hadoopVersion = "3.4.2"

// rootFor returns Hadoop's commands if the binary was invoked as hadoop, mapred or hdfs, and Sluice's otherwise.
func rootFor(invokedAs string) *cobra.Command {
	name := filepath.Base(invokedAs)
	if !slices.Contains([]string{"hadoop", "mapred", "hdfs"}, name) {
		return newRoot()
	}
	root := &cobra.Command{
		Use:                name,
		Short:              "Sluice, standing in for Hadoop",
		CompletionOptions:  cobra.CompletionOptions{DisableDefaultCmd: true},
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Args:               cobra.ArbitraryArgs,
		TraverseChildren:   true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fault.New(fault.Failed, "standing in for %s, Sluice has no %q; it has jar, streaming, fs and version", name, args[0])
		},
	}
	root.Flags().Func("config", "read the site's files from `DIR`, not $HADOOP_CONF_DIR", func(folder string) error {
		return os.Setenv("HADOOP_CONF_DIR", folder)
	})
	root.Flags().String("loglevel", "", "ignored")
	files := newFSCommand()
	files.Aliases = []string{"dfs"}
	// A task runs a built-in Hadoop class by starting this binary with a hidden subcommand. The binary may be a copy
	// named hadoop, so this command tree needs that subcommand too.
	root.AddCommand(newJarCommand(), newStreamingCommand(), files, newHadoopVersionCommand(), newHadoopClassCommand())
	return root
}

func newJarCommand() *cobra.Command {
	cmd := newStreamingCommand()
	streaming := cmd.RunE
	cmd.Use, cmd.Short = "jar hadoop-streaming.jar OPTIONS", "The same as streaming; the jar need not exist"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && !isStreamingJar(args[0]) && !strings.HasPrefix(args[0], "-") {
			return fault.New(fault.Failed, "%s is not the Streaming jar, and Sluice runs no Java; "+
				"write the mapper and reducer as commands, and name hadoop-streaming.jar", args[0])
		}
		for len(args) > 0 && isStreamingJar(args[0]) { // A shell's glob may have matched several jars.
			args = args[1:]
		}
		if len(args) > 0 && slices.Contains([]string{"streamjob", "org.apache.hadoop.streaming.HadoopStreaming"}, args[0]) {
			args = args[1:]
		}
		return streaming(cmd, args)
	}
	return cmd
}

func isStreamingJar(path string) bool {
	matched, _ := filepath.Match("*streaming*.jar", strings.ToLower(filepath.Base(path)))
	return matched && !strings.HasPrefix(path, "-")
}

func newHadoopVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of Hadoop that is copied, and Sluice's own",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Hadoop %s\nThis is sluice %s, standing in for Hadoop Streaming.\n", hadoopVersion, version())
			return err
		},
	}
}
