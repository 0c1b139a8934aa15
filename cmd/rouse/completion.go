package main

import (
	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type completionCommand struct{}

// Help is the command's long description.
func (completionCommand) Help() string {
	return `Works with bash, zsh and fish. Add this to your shell's start-up file: eval "$(rouse completion)"`
}

func (completionCommand) Run(command *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(command)
}
