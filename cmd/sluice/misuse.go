package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// suggestFlag adds the nearest flag to the error about an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	// Cobra finds near names only among commands, so the flags pose as some.
	names := &cobra.Command{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		names.AddCommand(&cobra.Command{Use: flag.Name, Run: func(*cobra.Command, []string) {}})
	})
	typed := unknown.GetSpecifiedName()
	if group := unknown.GetSpecifiedShortnames(); group != "" { // A long name behind one dash.
		typed = group
	}
	for _, names.SuggestionsMinimumDistance = range []int{1, 2} {
		if near := names.SuggestionsFor(typed); len(near) > 0 {
			return fmt.Errorf("%w; did you mean --%s?", err, near[0])
		}
	}
	return err
}
