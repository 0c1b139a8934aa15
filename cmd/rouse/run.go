package main

import (
	"context"
	"errors"
)

type runCommand struct{}

func (c *runCommand) Run(context.Context) error {
	return errors.ErrUnsupported
}
