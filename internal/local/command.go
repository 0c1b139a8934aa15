package local

import (
	"regexp"
	"slices"
	"strings"
)

// Command is a program and its arguments.
type Command []string

// Shell returns the Command that runs a command line.
func Shell(line string) Command { return Command{"/bin/sh", "-c", line} }

var portVariable = regexp.MustCompile(`\$PORT\b|\$\{PORT\}`)

// withPort fills in $PORT, since no shell stands between rouse and the program.
// An argument with white space is left alone: it is a script, which reads the variable itself.
func (c Command) withPort(port string) Command {
	filled := slices.Clone(c)
	for i, argument := range filled {
		if !strings.ContainsAny(argument, " \t\n") {
			filled[i] = portVariable.ReplaceAllLiteralString(argument, port)
		}
	}
	return filled
}
