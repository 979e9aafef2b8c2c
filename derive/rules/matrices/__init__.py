"""The identities of matrix calculus."""
