package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// newManPageCommand prints sluice(1) for the installer, from the same texts as --help.
func newManPageCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man-page",
		Hidden: true,
		Args:   noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var page manPage
			page.describeProgram(cmd.Root())
			_, err := fmt.Fprint(cmd.OutOrStdout(), page.String())
			return err
		},
	}
}

const filesHelp = `~/.config/sluice/sluice.toml, /etc/sluice/sluice.toml
    Settings. A flag's variable overrides them, and the flag overrides both.
~/.local/state/sluice
    The history of local runs, and by default the daemons' data.
PREFIX/share/doc/sluice
    The manual, with every key of a job file, and examples.`

// A manPage is roff source.
type manPage struct{ strings.Builder }

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "\n.", "\n\\&.")

func (p *manPage) add(request, text string) {
	p.WriteString(request + roffEscapes.Replace(text) + "\n")
}

func (p *manPage) verbatim(text string) {
	p.add(".PP\n.nf\n", text)
	p.WriteString(".fi\n")
}

// paragraphs adds text, keeping the line breaks of any paragraph that has indented lines.
func (p *manPage) paragraphs(text string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") {
			p.verbatim(paragraph)
		} else {
			p.add(".PP\n", paragraph)
		}
	}
}

func (p *manPage) describeProgram(root *cobra.Command) {
	fmt.Fprintf(p, ".TH SLUICE 1 \"\" \"sluice %s\"\n.nh\n.ad l\n", releaseName)
	p.add(".SH NAME\n", "sluice - "+root.Short)
	p.add(".SH SYNOPSIS\n.B sluice\n", "COMMAND [ARGUMENTS] [FLAGS]")
	p.add(".SH ", "DESCRIPTION")
	p.paragraphs(strings.TrimSuffix(root.Long, exitCodeHelp))
	p.verbatim(root.Example)
	p.add(".SH ", "COMMANDS")
	p.describeCommands(root)
	p.add(".SH ", "EXIT STATUS")
	p.paragraphs(exitCodeHelp)
	p.add(".SH ", "FILES")
	p.verbatim(filesHelp)
}

func (p *manPage) describeCommands(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.IsAvailableCommand() {
			continue
		}
		p.add(".SS ", parent.CommandPath()+" "+command.Use)
		p.paragraphs(strings.TrimSuffix(cmp.Or(command.Long, command.Short+"."), exitCodeHelp))
		p.verbatim(command.Example)
		command.Flags().VisitAll(p.describeFlag)
		p.describeCommands(command)
	}
}

func (p *manPage) describeFlag(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	names := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	if value != "" && strings.Trim(flag.DefValue, "0[]") != "" {
		usage += "; default: " + flag.DefValue
	}
	p.add(".TP\n.B ", names)
	p.add("", usage)
}
