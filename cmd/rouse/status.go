package main

import (
	"context"
	"errors"
)

type statusCommand struct{}

func (c *statusCommand) Run(context.Context) error {
	return errors.ErrUnsupported
}
