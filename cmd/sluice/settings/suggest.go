package settings

import (
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/pipes"
)

// clusterAnnotation marks a flag that was given and is needed to reach the cluster. It holds the flag and its
// value.
const clusterAnnotation = "cluster-flag"

func noteClusterFlag(flags *pflag.FlagSet, name, value string) {
	if name == "cluster" {
		value = bus.Endpoint{URL: value}.String() // String leaves out any password.
	}
	if slices.Contains([]string{"cluster", "config", "token-file", "nats-creds", "tls-ca", "tls-cert", "tls-key"}, name) && value != "" {
		_ = flags.SetAnnotation(name, clusterAnnotation, []string{"--" + name, value}) // This fails only for an unknown flag.
	}
}

var suggestedCommand = regexp.MustCompile(`sluice (replay|wait|kill) [^,;]+`)

// AddClusterFlags appends this command's connection flags, such as --cluster, to each command that an error
// suggests, so that the suggestion works when pasted.
func AddClusterFlags(err error, flags *pflag.FlagSet) error {
	var words []string
	flags.Visit(func(flag *pflag.Flag) { words = append(words, flag.Annotations[clusterAnnotation]...) })
	if err == nil || words == nil {
		return err
	}
	failure := *fault.From(err)
	if !suggestedCommand.MatchString(failure.Next) {
		return err
	}
	failure.Next = suggestedCommand.ReplaceAllStringFunc(failure.Next, func(command string) string {
		return command + " " + pipes.Command{Argv: words}.String()
	})
	return &failure
}
