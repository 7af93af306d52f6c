// Package fsshell implements `hadoop fs`: the common subcommands on any store, with the output layouts, messages
// and exit statuses that scripts written for Hadoop expect. Run executes one command line.
package fsshell

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"sluice/conf/typo"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/hadoopconf"
	"sluice/internal/storage/hdfs"
)

// Usage lists the subcommands.
const Usage = `  ls [-R] [-d] [-C] [-h] [-t] [-S] [-r] [PATH...]
  cat PATH...                  text PATH... also decompresses
  put [-f] [-p] LOCAL... DEST  also copyFromLocal, moveFromLocal; LOCAL may be - for stdin
  get [-f] [-p] PATH... LOCAL  also copyToLocal
  cp [-f] [-p] PATH... DEST
  getmerge [-nl] [-skip-empty-file] PATH... LOCAL
  mkdir [-p] PATH...
  rm [-r] [-f] [-skipTrash] PATH...
  rmdir PATH...
  mv PATH... DEST
  test -e|-d|-f|-s|-z|-r|-w PATH
  du [-s] [-h] [-v] PATH...
  touchz PATH...

Each may be written with a hyphen, as -ls. A path may be a glob. One without a scheme is on
fs.defaultFS, from HADOOP_CONF_DIR, -conf, -D or -fs, and otherwise on the local disk.

Exit codes: 0; 1 if any path failed, or a test is false; 255 for bad usage.`

// The exit statuses.
const (
	statusFailed = 1
	statusMisuse = 255
)

// Streams are where a subcommand reads and writes.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// Terminal is set if Out is a terminal, so control characters in names must be escaped.
	Terminal bool
	// JSON makes ls and du print one array of objects.
	JSON bool
}

// A shell is one run of a subcommand.
type shell struct {
	Streams
	newFiles plan.FileSettings
	config   *hadoopconf.Config
	name     string
	flags    map[string]bool
	status   int
	// entries collects the results of ls or du for JSON output.
	entries []entry
}

// A subcommand describes one command: its flags (a name ending in = takes a value), a flag that it implies, and
// its minimum number of operands. Flags that only tune Hadoop's client are accepted and ignored.
type subcommand struct {
	run      func(*shell, context.Context, []string)
	flags    string
	implied  string
	operands int
}

func subcommands() map[string]subcommand {
	const listing, copying = "R d C h t S r q l", "f p l d t= q= crc ignoreCrc"
	put := subcommand{(*shell).put, copying, "", 1}
	get := subcommand{(*shell).get, copying, "", 1}
	return map[string]subcommand{
		"ls": {(*shell).list, listing, "", 0}, "lsr": {(*shell).list, listing, "R", 0},
		"du": {(*shell).usage, "s h v x", "", 0}, "dus": {(*shell).usage, "s h v x", "s", 0},
		"cat": {(*shell).cat, "ignoreCrc", "", 1}, "text": {(*shell).cat, "ignoreCrc", "decompress", 1},
		"put": put, "copyFromLocal": put, "moveFromLocal": {(*shell).put, copying, "move", 1},
		"get": get, "copyToLocal": get, "cp": {(*shell).copy, copying, "", 2},
		"getmerge": {(*shell).merge, "nl skip-empty-file", "", 2},
		"mkdir":    {(*shell).makeFolders, "p", "", 1},
		"rm":       {(*shell).remove, "f r R skipTrash safely", "", 1},
		"rmr":      {(*shell).remove, "f skipTrash safely", "r", 1},
		"rmdir":    {(*shell).removeFolders, "-ignore-fail-on-non-empty", "", 1},
		"mv":       {(*shell).move, "", "", 2},
		"test":     {(*shell).test, "e d f s z r w", "", 1},
		"touchz":   {(*shell).touch, "", "", 1},
	}
}

// Run executes a command line such as "-ls -R logs", and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	out := bufio.NewWriter(streams.Out)
	streams.Out = out
	s := &shell{Streams: streams, name: "fs"}
	if err := s.dispatch(ctx, args); err != nil {
		s.fail(err)
		return statusMisuse
	}
	if err := out.Flush(); err != nil && s.status == 0 {
		s.fail(err)
	}
	return s.status
}

func (s *shell) dispatch(ctx context.Context, args []string) (err error) {
	generic, args := genericOptions(args)
	if s.config, err = hadoopconf.Load(generic); err != nil {
		return err
	}
	if s.newFiles, err = s.config.FileSettings(); err != nil {
		return err
	}
	hdfs.UseConfig(s.config)
	ctx = storage.WithFileSettings(ctx, s.newFiles)
	if len(args) == 0 {
		return errors.New("a subcommand is needed; -help lists them")
	}
	s.name = strings.TrimLeft(args[0], "-")
	if s.name == "help" || s.name == "usage" {
		s.printf("%s\n", Usage)
		return nil
	}
	sub, known := subcommands()[s.name]
	if !known {
		s.name = args[0]
		hint := typo.Hint(s.name, slices.Collect(maps.Keys(subcommands())))
		return errors.New("Unknown command" + cmp.Or(hint, "; -help lists those that Sluice has")) // Hadoop's words.
	}
	operands, err := s.parseFlags(sub, args[1:])
	if err == nil {
		sub.run(s, ctx, operands)
	}
	if s.JSON && s.entries != nil {
		s.fail(json.NewEncoder(s.Out).Encode(s.entries))
	}
	return err
}

func genericOptions(args []string) (generic hadoopconf.Generic, rest []string) {
	for len(args) > 1 {
		switch option, value := args[0], args[1]; {
		case option == "-conf":
			generic.Files = append(generic.Files, value)
		case option == "-fs":
			generic.Definitions = append(generic.Definitions, "fs.defaultFS="+value)
		case option == "-D":
			generic.Definitions = append(generic.Definitions, value)
		case strings.HasPrefix(option, "-D"):
			generic.Definitions, args = append(generic.Definitions, option[2:]), args[1:]
			continue
		default:
			return generic, args
		}
		args = args[2:]
	}
	return generic, args
}

func (s *shell) parseFlags(sub subcommand, args []string) ([]string, error) {
	known := strings.Fields(sub.flags)
	s.flags = map[string]bool{}
	if sub.implied != "" {
		s.flags[sub.implied] = true
	}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		flag := args[0][1:]
		args = args[1:]
		if flag == "-" {
			break
		} else if slices.Contains(known, flag+"=") && len(args) > 0 {
			args = args[1:]
		} else if !s.setFlags(known, flag) && !s.setFlags(known, strings.Split(flag, "")...) { // As in rm -rf.
			return nil, fmt.Errorf("Illegal option -%s", flag) //nolint:staticcheck // Hadoop's words.
		}
	}
	if len(args) < sub.operands {
		return nil, fmt.Errorf("Not enough arguments: expected %d but got %d", sub.operands, len(args)) //nolint:staticcheck // Likewise.
	}
	if slices.Contains(args, "") { // An unset shell variable must not be read as the current directory.
		return nil, errors.New("a path is empty")
	}
	return args, nil
}

// setFlags sets all of flags if all are known, and otherwise none.
func (s *shell) setFlags(known []string, flags ...string) bool {
	if slices.ContainsFunc(flags, func(flag string) bool { return !slices.Contains(known, flag) }) {
		return false
	}
	for _, flag := range flags {
		s.flags[flag] = true
	}
	return true
}

// printf ignores write errors, which Run reports when it flushes.
func (s *shell) printf(format string, args ...any) { _, _ = fmt.Fprintf(s.Out, format, args...) }

// fail reports an error, if it is not nil. The subcommand continues with its other paths.
func (s *shell) fail(err error) {
	if err != nil {
		s.status = statusFailed
		_, _ = fmt.Fprintln(s.Err, terminal.Escape(s.name+": "+err.Error()))
	}
}

// A pathError is a problem with a path, in Hadoop's wording.
type pathError string

const (
	isMissing    pathError = "No such file or directory"
	isPresent    pathError = "File exists"
	isFolder     pathError = "Is a directory"
	isNotFolder  pathError = "Is not a directory"
	isNotFile    pathError = "Is not a regular file"
	isNotEmpty   pathError = "Directory is not empty"
	isNotZero    pathError = "Not a zero-length file"
	isForbidden  pathError = "Permission denied"
	isWithinSelf pathError = "Is the source, or lies within it"
)

func (c pathError) Error() string { return string(c) }

// withPath prefixes an error, if it is not nil, with a path as Hadoop does.
func withPath(shown string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		err = isMissing
	case errors.Is(err, fs.ErrExist):
		err = isPresent
	case errors.Is(err, fs.ErrPermission):
		err = isForbidden
	}
	return fmt.Errorf("`%s': %w", shown, err)
}
