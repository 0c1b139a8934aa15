package main

import (
	"fmt"

	"github.com/alecthomas/kong"
)

// completionScripts have the shell call the program with COMP_LINE set, which kongplete answers.
var completionScripts = map[string]string{
	"bash": "complete -C %[1]s %[1]s\n",
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit -i }\nautoload -U +X bashcompinit && bashcompinit\ncomplete -C %[1]s %[1]s\n",
	"fish": "complete -f -c %[1]s -a '(COMP_LINE=(commandline -cp) %[1]s)'\n",
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help is the command's long description.
func (*completionCommand) Help() string {
	return `Add this to your shell's start-up file: eval "$(rouse completion bash)"`
}

func (c *completionCommand) Run(command *kong.Context) error {
	_, err := fmt.Fprintf(command.Stdout, completionScripts[c.Shell], command.Model.Name)
	return err
}
