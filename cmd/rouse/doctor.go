package main

import (
	"context"
	"errors"
)

type doctorCommand struct{}

func (c *doctorCommand) Run(context.Context) error {
	return errors.ErrUnsupported
}
