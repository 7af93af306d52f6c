package cli

import (
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/pipes"
)

// wayAnnotation holds the words that repeat a typed flag, if it is part of the way to a cluster.
const wayAnnotation = "way"

func noteWay(flags *pflag.FlagSet, name, value string) {
	if name == "cluster" {
		value = bus.Endpoint{URL: value}.String() // Without any password.
	}
	if slices.Contains([]string{"cluster", "config", "token-file", "nats-creds", "tls-ca", "tls-cert", "tls-key"}, name) && value != "" {
		_ = flags.SetAnnotation(name, wayAnnotation, []string{"--" + name, value}) // The flag exists, since it was typed.
	}
}

var suggestedCommand = regexp.MustCompile(`sluice (replay|wait|kill) [^,;]+`)

// WithWayToCluster completes the commands that a failure suggests for its job with those of the typed
// flags that they need to find it.
func WithWayToCluster(err error, flags *pflag.FlagSet) error {
	var way []string
	flags.Visit(func(flag *pflag.Flag) { way = append(way, flag.Annotations[wayAnnotation]...) })
	if err == nil || way == nil {
		return err
	}
	failure := *fault.From(err)
	if !suggestedCommand.MatchString(failure.Next) {
		return err
	}
	failure.Next = suggestedCommand.ReplaceAllStringFunc(failure.Next, func(command string) string {
		return command + " " + pipes.Command{Argv: way}.String()
	})
	return &failure
}
