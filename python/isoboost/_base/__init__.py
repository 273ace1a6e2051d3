"""What every other module uses: errors, argument checks and the binding to the C library."""
