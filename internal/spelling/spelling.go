// Package spelling finds the word of a command line that a mistyped one was meant to be.
package spelling

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Hint gives the end of a message about an unknown word: "; did you mean X?", where X is the nearest
// of the choices, or nothing if none is near. Hyphens before a word make no difference.
func Hint(typed string, choices []string) string {
	typed = strings.TrimLeft(typed, "-")
	// Cobra finds near names only among commands, so the choices pose as some.
	names := &cobra.Command{}
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		name := strings.TrimLeft(choice, "-")
		names.AddCommand(&cobra.Command{Use: name, SuggestFor: swaps(name), Run: func(*cobra.Command, []string) {}})
	}
	// In a short word, two changes leave too little to go by.
	for names.SuggestionsMinimumDistance = range min(len(typed)/2+1, 3) {
		if near := names.SuggestionsFor(typed); len(near) > 0 && typed != "" {
			meant := slices.IndexFunc(choices, func(choice string) bool { return strings.TrimLeft(choice, "-") == near[0] })
			return "; did you mean " + choices[meant] + "?"
		}
	}
	return ""
}

// FlagHint is Hint among some flags and any further choices.
func FlagHint(typed string, flags *pflag.FlagSet, choices ...string) string {
	flags.VisitAll(func(flag *pflag.Flag) { choices = append(choices, "--"+flag.Name) })
	return Hint(typed, choices)
}

// swaps gives a name with each pair of neighbours swapped, which Cobra would count as two slips.
func swaps(name string) (swapped []string) {
	for i := range len(name) - 1 {
		swapped = append(swapped, name[:i]+name[i+1:i+2]+name[i:i+1]+name[i+2:])
	}
	return swapped
}
