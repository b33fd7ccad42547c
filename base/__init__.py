"""What every part needs: hashes, atomic files, text and caches."""
