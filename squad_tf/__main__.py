"""`python -m squad_tf` is the `squad-tf` command."""

from squad_tf.cli.main import main

main()
