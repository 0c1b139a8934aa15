package main

import (
	"context"
	"errors"
)

type checkCommand struct{}

func (c *checkCommand) Run(context.Context) error {
	return errors.ErrUnsupported
}
