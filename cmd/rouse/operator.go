package main

import (
	"context"
	"errors"
)

type operatorCommand struct{}

func (c *operatorCommand) Run(context.Context) error {
	return errors.ErrUnsupported
}
