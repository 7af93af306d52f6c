package settings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"sluice/internal/fault"
)

func TestSuggestedCommandsLeadToTheCluster(t *testing.T) {
	const next = "sluice replay 01936f2a map-00007%s, or set skip_bad_lines"
	for typed, want := range map[string]string{
		"--slots=2":             "",
		"--cluster=":            "",
		"--config=my site.toml": " --config 'my site.toml'",
		"--cluster=nats://ann:hush@a:1|--token-file=t": " --cluster nats://a:1 --token-file t",
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		new(Settings).AddFlags(flags, Runner)
		if err := flags.Parse(strings.Split(typed, "|")); err != nil {
			t.Fatal(err)
		}
		failure := fmt.Errorf("job x failed: %w", &fault.Error{Class: fault.Final, Message: "map-00007", Next: fmt.Sprintf(next, "")})
		if got := fault.From(AddClusterFlags(failure, flags)); got.Next != fmt.Sprintf(next, want) || got.Message != failure.Error() {
			t.Errorf("%s: got %+v", typed, *got)
		}
	}
}
