package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// parse reads the flags and their environment variables.
func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	if err := unsetEmptyVariables(parser.Model); err != nil {
		return nil, err
	}
	command, err := parser.Parse(args)
	if failed, ok := errors.AsType[*kong.ParseError](err); ok && failed.Context != nil {
		return nil, nameVariable(err, failed.Context.Flags())
	} else if err != nil {
		return nil, err
	}
	for _, flag := range command.Flags() {
		// Every number that rouse takes is a count, a size or a time.
		if value := reflect.Indirect(flag.Target); value.CanInt() && value.Int() < 0 && value.Type() != reflect.TypeFor[logLevel]() {
			return nil, nameVariable(fmt.Errorf("--%s must not be negative", flag.Name), command.Flags())
		}
	}
	return command, nil
}

// unsetEmptyVariables makes an empty variable mean the default, since that is
// how a Helm template renders a value that nobody set.
func unsetEmptyVariables(model *kong.Application) error {
	return kong.Visit(model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			for _, name := range flag.Envs {
				if value, set := os.LookupEnv(name); set && value == "" {
					if err := os.Unsetenv(name); err != nil {
						return err
					}
				}
			}
		}
		return next(nil)
	})
}

var flagMention = regexp.MustCompile(`--[a-z0-9-]+`)

// nameVariable adds to an error about a flag the variable that set it.
func nameVariable(err error, flags []*kong.Flag) error {
	mentioned := flagMention.FindAllString(err.Error(), -1)
	for _, flag := range flags {
		if !slices.Contains(mentioned, "--"+flag.Name) {
			continue
		}
		for _, name := range flag.Envs {
			if value, set := os.LookupEnv(name); set && !strings.Contains(err.Error(), name) {
				err = fmt.Errorf("%w (%s=%q)", err, name, value)
			}
		}
	}
	return err
}
