package main

import (
	"context"
	"errors"
)

type interceptorCommand struct{}

func (c *interceptorCommand) Run(context.Context) error {
	return errors.ErrUnsupported
}
