package settings

import (
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/pipes"
)

// clusterAnnotation holds the words that repeat a typed flag, if it is part of the way to a cluster.
const clusterAnnotation = "cluster-flag"

func noteClusterFlag(flags *pflag.FlagSet, name, value string) {
	if name == "cluster" {
		value = bus.Endpoint{URL: value}.String() // Without any password.
	}
	if slices.Contains([]string{"cluster", "config", "token-file", "nats-creds", "tls-ca", "tls-cert", "tls-key"}, name) && value != "" {
		_ = flags.SetAnnotation(name, clusterAnnotation, []string{"--" + name, value}) // The flag exists, since it was typed.
	}
}

var suggestedCommand = regexp.MustCompile(`sluice (replay|wait|kill) [^,;]+`)

// AddClusterFlags completes the commands that a failure suggests for its job with those of the typed
// flags that they need to find it.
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
