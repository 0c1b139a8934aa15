package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

const referencePath = "../../docs/reference/flags.md"

var update = flag.Bool("update", false, "rewrite "+referencePath)

const referenceIntroduction = `<!-- Generated from cmd/rouse by make generate. -->

# Flags and variables

A flag wins over its variable, and an empty variable counts as unset. Where a flag has two variables, the
first wins. Durations carry a unit (` + "`500ms`, `30s`, `5m`" + `), lists are separated by commas, and a switch is
` + "`true` or `false`" + `. A wrong flag or value stops the command with exit status 2 and a line that names it.
The servers also accept the KEDA HTTP add-on's ` + "`--zap-*`" + ` flags.
`

func TestReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	for _, command := range newParser(&commands{}).Model.Children {
		describeCommand(t, &page, command)
	}
	if *update {
		require.NoError(t, os.WriteFile(referencePath, []byte(page.String()), 0o644))
	}
	written, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(written), "run make generate")
}

func describeCommand(t *testing.T, page *strings.Builder, command *kong.Node) {
	fmt.Fprintf(page, "\n## rouse %s\n\n%s\n", command.Name, prose(command.Help))
	flags := slices.DeleteFunc(slices.Clone(command.Flags), func(f *kong.Flag) bool { return f.Hidden })
	if len(command.Positional) > 0 {
		page.WriteString("\n| Argument | Meaning |\n|---|---|\n")
	}
	for _, argument := range command.Positional {
		fmt.Fprintf(page, "| %s | %s |\n", code(argument.Summary()), prose(argument.Help))
	}

	var groups []string
	rows := map[string]string{}
	for _, f := range flags {
		require.NotEmpty(t, f.Help, "rouse %s --%s", command.Name, f.Name)
		group := ""
		if f.Group != nil {
			group = f.Group.Title
		}
		if rows[group] == "" {
			groups = append(groups, group)
		}
		names := []string{"--" + f.Name}
		if f.Tag.Negatable != "" {
			names = append(names, "--no-"+f.Name)
		}
		if f.Short != 0 {
			names = append(names, "-"+string(f.Short))
		}
		rows[group] += fmt.Sprintf("| %s | %s | %s | %s |\n", code(names...), code(f.Envs...), code(f.Default), prose(f.Help))
	}
	for _, group := range groups {
		if group != "" {
			fmt.Fprintf(page, "\n### %s\n", group)
		}
		page.WriteString("\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n" + rows[group])
	}
}

func code(words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(strings.Join(words, "`, `"), "|", `\|`) + "`"
}

var markdownSyntax = regexp.MustCompile(`[|*<$]`)

func prose(text string) string { return markdownSyntax.ReplaceAllString(text, `\$0`) }
