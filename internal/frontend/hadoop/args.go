package hadoop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sluice/conf/typo"
)

// Usage lists Streaming's options.
const Usage = `Generic options:
  -D name=value          set a property; -conf FILE.xml reads several
  -files A,B#ALIAS       put files or folders in every task's working folder
  -archives X.zip#DIR    likewise, unpacked (zip, jar, tar, tar.gz, tgz)
  -fs URL                the file system of paths that have no scheme

Streaming options:
  -input PATH...         files, folders or globs (required)
  -output PATH           a folder that does not exist yet (required)
  -mapper COMMAND        no shell is involved: use "sh -c '...'" for one
  -combiner COMMAND
  -reducer COMMAND       or aggregate, or NONE
  -numReduceTasks N      0 makes the job map-only
  -partitioner CLASS     org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -inputformat CLASS     TextInputFormat, KeyValueTextInputFormat, or in
                         org.apache.hadoop.mapred.lib, NLineInputFormat or CombineTextInputFormat
  -inputreader SPEC      StreamXmlRecordReader,begin=TEXT,end=TEXT
  -io KIND               text, keyonlytext, rawbytes or typedbytes
  -lazyOutput            write no empty parts
  -cmdenv NAME=VALUE     set a variable for the commands
  -file, -jobconf, -cacheFile, -cacheArchive    older forms of -files, -D and -archives`

// An arity is the number of values that follow an option.
type arity int

const (
	notAnOption arity = iota
	noValue
	oneValue
	manyValues
)

func arityOf(word string) arity {
	if !strings.HasPrefix(word, "-") {
		return notAnOption
	}
	switch optionName(word) {
	case "lazyOutput", "verbose", "background", "debug", "info", "help":
		return noValue
	case "D", "conf", "files", "archives", "libjars", "fs", "jt", "tokenCacheFile",
		"output", "mapper", "combiner", "reducer", "numReduceTasks", "partitioner", "inputformat",
		"inputreader", "outputformat", "io", "cmdenv", "jobconf", "mapdebug", "reducedebug", "dfs",
		"additionalconfspec":
		return oneValue
	case "input", "file", "cacheFile", "cacheArchive":
		return manyValues
	}
	return notAnOption
}

// optionName strips one or two hyphens, since Hadoop accepts --input for -input.
func optionName(word string) string { return strings.TrimPrefix(word[1:], "-") }

// Args are the values of Streaming's options, by name and in order.
type Args map[string][]string

// ParseArgs parses a Streaming command line. Sluice's own flags, such as --slots, are passed to the flag set own.
func ParseArgs(words []string, own *pflag.FlagSet) (Args, error) {
	args := Args{}
	for len(words) > 0 {
		taken, err := args.take(words, own)
		if err != nil {
			return nil, err
		}
		words = words[taken:]
	}
	return args, nil
}

// take parses the first option in words, and returns the number of words that it consumed.
func (a Args) take(words []string, own *pflag.FlagSet) (int, error) {
	word, kind := words[0], arityOf(words[0])
	name, value, _ := strings.Cut(word, "=")
	switch flag := ownFlag(word, own); {
	case kind == noValue || word == "-h":
		a[optionName(word)] = []string{""}
		return 1, nil
	case kind != notAnOption:
		values := valuesAt(words[1:], kind, own)
		if len(values) == 0 {
			return 0, fmt.Errorf("%s needs a value", word)
		}
		a[optionName(word)] = append(a[optionName(word)], values...)
		return 1 + len(values), nil
	case flag != nil:
		return takeOwn(words, flag, own)
	case arityOf(name) >= oneValue && name != "-D":
		a[optionName(name)] = append(a[optionName(name)], unquoted(value))
		return 1, nil
	case strings.HasPrefix(word, "-D"):
		a["D"] = append(a["D"], unquoted(word[2:]))
		return 1, nil
	case strings.HasPrefix(word, "-"):
		return 0, fmt.Errorf("unknown option %s%s", word, typo.Hint(name, optionNames(own)))
	}
	return 0, fmt.Errorf("unexpected argument %q; a command of several words needs quotes around it", word)
}

// optionNames lists the options in Usage, and Sluice's own flags.
func optionNames(own *pflag.FlagSet) []string {
	names := slices.DeleteFunc(strings.Fields(Usage), func(word string) bool { return arityOf(word) == notAnOption })
	own.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return names
}

// takeOwn parses one of Sluice's own flags from the start of words, and returns the number of words that it consumed.
func takeOwn(words []string, flag *pflag.Flag, own *pflag.FlagSet) (int, error) {
	taken := 2
	if flag.NoOptDefVal != "" || strings.Contains(words[0], "=") || len(words) == 1 {
		taken = 1
	}
	return taken, own.Parse(words[:taken])
}

// WithoutOwnFlags parses the long flags that belong to the flag set own, up to a "--", and returns the remaining
// words.
func WithoutOwnFlags(words []string, own *pflag.FlagSet) (rest []string, err error) {
	for taken := 0; len(words) > 0 && words[0] != "--" && err == nil; words = words[taken:] {
		if flag := ownFlag(words[0], own); flag != nil && strings.HasPrefix(words[0], "--") {
			taken, err = takeOwn(words, flag, own)
		} else {
			taken, rest = 1, append(rest, words[0])
		}
	}
	return append(rest, words...), err
}

func valuesAt(words []string, kind arity, own *pflag.FlagSet) []string {
	var values []string
	for _, word := range words {
		if name, _, _ := strings.Cut(word, "="); arityOf(name) != notAnOption || ownFlag(word, own) != nil || strings.HasPrefix(word, "-D") {
			break
		}
		values = append(values, unquoted(word))
		if kind == oneValue {
			break
		}
	}
	return values
}

func ownFlag(word string, own *pflag.FlagSet) *pflag.Flag {
	if len(word) == 2 && word[0] == '-' {
		return own.ShorthandLookup(word[1:])
	}
	name, long := strings.CutPrefix(word, "--")
	if !long {
		return nil
	}
	name, _, _ = strings.Cut(name, "=")
	return own.Lookup(name)
}

// unquoted drops double quotes around a value that holds no others, as Hadoop's parser does.
func unquoted(value string) string {
	if strings.Count(value, `"`) == 2 && value[0] == '"' && value[len(value)-1] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

// WantsHelp reports whether the command line asks for Usage instead of a job.
func (a Args) WantsHelp() bool { return a.has("help") || a.has("info") || a.has("h") }

func (a Args) has(name string) bool { return len(a[name]) > 0 }

// first returns an option's first value, which is the one that Hadoop uses.
func (a Args) first(name string) string {
	if !a.has(name) {
		return ""
	}
	return a[name][0]
}
