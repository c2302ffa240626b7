"""The bootstrap over stories, and the paired test over seeds and stories."""
